"""Tell provided text from the learner's own, by digests of the starter that a script began as."""

import ast
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evallab.coach.source import generate_starter, parse_module, read_source
from evallab.coach.tasks import list_tasks
from evallab.coach.updating.syntax import (
    IMPORTS,
    find_bindings,
    find_comments,
    split_import,
)

# A submission.zip, or a lab updated in place, lacks the solution/ that its starters came from.
RELEASED_DIGESTS_FILE = Path(__file__).with_name("released_starters.json")


@dataclass(frozen=True)
class Baseline:
    closest: frozenset[str]  # digests of the starter that has most in common with the script
    known: frozenset[str]  # digests of every known version of the starter

    def contains(self, kind: str, text: str) -> bool:
        # A name that only another version defines is free for the learner's own definition.
        return _compute_digest(kind, text) in (self.closest if kind == "name" else self.known)


def select_baseline(script: str, source: str, starters: list[str]) -> Baseline:
    """Return the baseline of `source`, from `starters` and the released starters of `script`."""
    releases = json.loads(RELEASED_DIGESTS_FILE.read_bytes()).values()
    versions = [compute_digests(starter) for starter in starters]
    versions += [frozenset(release.get(script, "").split()) for release in releases]
    digests = compute_digests(source)
    closest = max(versions, key=lambda version: len(version & digests))
    return Baseline(closest, closest.union(*versions))


def record_release(lab: Path, version: str) -> None:
    """Add the digests of the starters of `lab` to the released digests, under `version`."""
    releases = json.loads(RELEASED_DIGESTS_FILE.read_bytes())
    releases[version] = {
        task.script: " ".join(sorted(compute_digests(generate_starter(read_source(task.solution)))))
        for task in list_tasks(lab)
    }
    RELEASED_DIGESTS_FILE.write_text(json.dumps(releases, indent=1) + "\n", newline="\n")


def format_signature(function: ast.FunctionDef) -> str:
    returns = ast.unparse(function.returns) if function.returns else ""
    return f"{function.name}({ast.unparse(function.args)}) -> {returns}"


def compute_digests(source: str) -> frozenset[str]:
    return frozenset(_compute_digest(kind, text) for kind, text in _iter_parts(source))


def _iter_parts(source: str) -> Iterator[tuple[str, str]]:
    tree = parse_module(source)
    yield from (("comment", comment) for comment in find_comments(source).values())
    for node in (tree, *tree.body):
        if isinstance(node, ast.Module | ast.FunctionDef):
            yield from (("docstring", line) for line in (ast.get_docstring(node) or "").split("\n"))
        if isinstance(node, ast.FunctionDef):
            yield "signature", format_signature(node)
        if isinstance(node, IMPORTS):
            yield from (("import", statement) for _, statement in split_import(node))
        elif node is not tree:
            yield "statement", ast.unparse(node)
            yield from (("name", name) for name in find_bindings(node))


def _compute_digest(kind: str, text: str) -> str:
    normalized = " ".join([kind, *text.split()])
    return hashlib.sha256(normalized.encode(errors="backslashreplace")).hexdigest()[:10]
