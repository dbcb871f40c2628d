"""Mutation testing: change each gap of solution/ in small ways, and count the mutants that pass.

`python -m benchmarks.mutation [N ...]` takes those tasks alone. A mutant may survive only if a
file in benchmarks/survivors says why it changes no documented behaviour.
"""

import ast
import copy
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.harness import ROOT, report_result
from evallab.coach.judge import judge_script
from evallab.coach.localization import mutations
from evallab.coach.localization.syntax import FunctionTree, copy_node
from evallab.coach.source import get_line_span, parse_functions
from evallab.coach.tasks import list_tasks
from evallab.coach.verdict import Status
from evallab.coach.worker import DEFAULT_SEED

OPPOSITES = [("min", "max"), ("minimum", "maximum"), ("mean", "sum"), ("argmax", "argmin")]
OPPOSITES += [
    ("nanargmax", "nanargmin"),
    ("cdf", "pmf"),
    ("train", "test"),
    ("fp", "fn"),
    ("tp", "tn"),
]
OPPOSITES += [("X_train", "X_test"), ("y_train", "y_test"), ("precision", "recall")]
NAMES = dict(OPPOSITES) | {b: a for a, b in OPPOSITES}


def use_opposite_name(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Name(name, ast.Load()) if name in NAMES:
            yield ast.Name(NAMES[name])
        case ast.Attribute(attr=name) if name in NAMES:
            yield copy_node(node, attr=NAMES[name])


def empty_string(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield ast.Constant("")


OPERATORS = (
    mutations.use_similar_operator,
    mutations.swap_operands,
    mutations.remove_unary_operator,
    mutations.step_constant,
    mutations.remove_keyword,
    mutations.remove_statement,
    mutations.swap_adjacent_items,
    use_opposite_name,
    empty_string,
)


def iter_mutants(source: str, gap: str) -> Iterator[tuple[str, str]]:
    """Yield (the first line that differs, as it then reads; the whole script)."""
    function, lines = copy.deepcopy(parse_functions(source)[gap]), source.split("\n")
    tree, span = FunctionTree(function), get_line_span(function)
    before = ast.unparse(function).split("\n")
    for node, mutate in product(tree.parents, OPERATORS):
        for replacement in mutate(node):
            with tree.apply_replacements({node: replacement}):
                after = ast.unparse(function).split("\n")
            if changes := [(a, b) for a, b in zip(before, after, strict=False) if a != b]:
                old, new = (line.strip() for line in changes[0])
                script = [*lines[: span.start], *after, *lines[span.stop :]]
                yield f"without {old}" if new == "pass" else new, "\n".join(script)


def main(numbers: Sequence[int] = ()) -> None:
    tasks = [task for task in list_tasks(ROOT) if task.number in numbers or not numbers]
    tasks = [task for task in tasks if not task.is_case_study]  # see benchmarks.cases
    reasons = {}
    for file in (ROOT / "benchmarks" / "survivors").glob("*.toml"):
        reasons.update(tomllib.loads(file.read_text(encoding="utf-8")))
    mutant_count = equivalent_count = survivor_count = 0
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        path = Path(directory) / "mutant.py"
        for task in tasks:
            source = task.solution.read_text(encoding="utf-8")
            for change, script in (each for gap in task.gaps for each in iter_mutants(source, gap)):
                path.write_text(script, encoding="utf-8")
                mutant_count += 1
                verdict = judge_script(task, path, DEFAULT_SEED)
                if verdict.status is Status.FAILED:
                    continue
                if change in reasons.get(str(task.number), {}):
                    equivalent_count += 1
                else:
                    survivor_count += 1
                    print(f"  Task {task.number} passes: {change}")
    report_result("Mutants of the gaps", mutant_count, "")
    report_result("  that change no documented behaviour", equivalent_count, "")
    report_result("  that change it, and pass their check", survivor_count, "", at_most=0)


if __name__ == "__main__":
    main([int(number) for number in sys.argv[1:]])
