"""Separate the learner's work in a task script from the provided code."""

import ast
import re
from dataclasses import dataclass, field, replace

from evallab.coach.source import (
    PLACEHOLDER,
    find_marked_gaps,
    get_statements,
    is_empty_gap,
    parse_module,
)
from evallab.coach.updating.baseline import Baseline, format_signature
from evallab.coach.updating.migration import RENAMED, SUCCESSORS, migrate_source
from evallab.coach.updating.syntax import (
    DEFINITIONS,
    IMPORTS,
    find_bindings,
    find_comments,
    get_line_range,
    rename_globals,
    split_import,
)

MAIN_GUARD, MODULE_DOCSTRING, END_OF_FILE = "the __main__ block", "the docstring", "end of file"
ENCODING_DECLARATION = re.compile(r"coding[:=]")


@dataclass(frozen=True)
class Block:
    """A top-level statement or comment, and the key of the starter's statement that follows it."""

    text: str
    names: frozenset[str] = frozenset()
    is_import: bool = False
    is_provided: bool = False  # carried only if the learner's code needs it
    anchor: str = END_OF_FILE


@dataclass(frozen=True)
class Gap:
    decorators: list[str]  # besides @task
    signature: list[str]  # its lines, if the learner changed it
    body: list[tuple[str, bool]]  # each line, and whether it is a provided comment
    indent: str
    code: str  # without comments or formatting; empty if the gap is not filled


@dataclass(frozen=True)
class Work:
    gaps: dict[str, Gap] = field(default_factory=dict)
    blocks: list[Block] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)  # keys of provided code that differs
    renamed: dict[str, str] = field(default_factory=dict)  # own names that the starter now uses
    unresolved: dict[str, str] = field(default_factory=dict)


def get_statement_key(node: ast.stmt) -> str:
    """Return what identifies a top-level statement in every version of a script."""
    match node:
        case ast.If(test) if "__name__" in ast.unparse(test):
            return MAIN_GUARD
        case ast.Expr(ast.Constant(str())):
            return MODULE_DOCSTRING
        case ast.FunctionDef(name):
            return f"{name}()"
    return ", ".join(sorted(find_bindings(node))) or ast.unparse(node)


def extract_work(original: str, starter: str, baseline: Baseline) -> Work:
    """Return the work in `original`, with its names migrated to those of `starter`."""
    original_tree, starter_tree = parse_module(original), parse_module(starter)
    migration = migrate_source(original)
    source, renamed = _rename_for_starter(migration.source, original_tree, starter, baseline)
    work = Work(renamed=renamed, unresolved=migration.unresolved)
    lines, comments = source.split("\n"), find_comments(original)
    own_comments = {
        index: comment
        for index, comment in comments.items()
        if not baseline.contains("comment", comment)
        and not (index < 2 and ENCODING_DECLARATION.search(comment))
    }
    gap_keys = {get_statement_key(function) for function, _ in find_marked_gaps(starter)}
    starter_keys = {get_statement_key(n) for n in starter_tree.body if not isinstance(n, IMPORTS)}
    provided_imports = {
        name
        for node in original_tree.body
        if isinstance(node, IMPORTS)
        for old_name, statement in split_import(node)
        if baseline.contains("import", statement)
        for name in (old_name, RENAMED.get(old_name))
    }
    # Migration keeps the order of the statements, but changes the number of imports.
    originals = (n for n in original_tree.body if not isinstance(n, (*IMPORTS, ast.Pass)))
    nodes = [node for node in parse_module(source).body if not isinstance(node, ast.Pass)]
    pending: list[Block] = []
    line_index = 0

    def add_comments(stop: int) -> None:
        pending.extend(Block(own_comments[i]) for i in range(line_index, stop) if i in own_comments)

    def flush_pending(anchor: str) -> None:
        work.blocks.extend(replace(block, anchor=anchor) for block in pending)
        pending.clear()

    for node in nodes:
        span, key = _get_range_with_comments(node, lines), get_statement_key(node)
        add_comments(span.stop if isinstance(node, IMPORTS) else span.start)
        is_shared_line = span.start < line_index or any(
            other is not node and other.lineno == span.stop for other in nodes
        )
        line_index = span.stop
        if isinstance(node, IMPORTS):
            for name, statement in split_import(node):
                pending.append(Block(statement, frozenset({name}), True, name in provided_imports))
            continue
        old_node, names = next(originals), frozenset(find_bindings(node))
        is_unchanged = baseline.contains("statement", ast.unparse(old_node))
        inner_comments = [own_comments[index] for index in span if index in own_comments]
        if key == MODULE_DOCSTRING and old_node is original_tree.body[0]:
            notes = [*_convert_docstring_notes(original_tree, baseline), *inner_comments]
            pending.extend(map(Block, notes))
            flush_pending(key)
        elif key in gap_keys:
            assert isinstance(node, ast.FunctionDef) and isinstance(old_node, ast.FunctionDef)
            flush_pending(key)
            gap = _extract_gap(node, old_node, lines[: span.stop], comments, baseline)
            if (earlier := work.gaps.pop(node.name, None)) and earlier.code:
                work.edited.append(f"the first of two definitions of {key}")
            if gap.code or gap.signature or gap.decorators or get_own_comments(gap):
                work.gaps[node.name] = gap
        elif key in starter_keys - {MODULE_DOCSTRING}:
            pending.extend(map(Block, inner_comments if is_unchanged else ()))
            flush_pending(key)
            if not is_unchanged:
                work.edited.append(key)
        else:
            text = "\n".join(lines[span.start : span.stop])
            if is_shared_line:
                text = "  ".join([ast.unparse(node), *inner_comments])
            pending.append(Block(text, names, is_provided=is_unchanged and not inner_comments))
    add_comments(len(lines))
    flush_pending(END_OF_FILE)
    return work


def get_own_comments(gap: Gap) -> list[str]:
    stripped = (line.strip() for line, is_provided in gap.body if not is_provided)
    return [line for line in stripped if line.startswith("#")]


def _rename_for_starter(
    source: str, original: ast.Module, starter: str, baseline: Baseline
) -> tuple[str, dict[str, str]]:
    """Rename own names that collide with the starter's, then replace the migration's aliases.

    Also return the new name of each own name that was renamed.
    """
    gap_names = {function.name for function, _ in find_marked_gaps(starter)}
    starter_names = find_bindings(parse_module(starter)) - gap_names
    starter_code = {ast.unparse(node) for node in parse_module(starter).body}
    own_names, defined = set(), set()
    for node in original.body:
        if isinstance(node, IMPORTS):
            own_names |= {
                name
                for name, text in split_import(node)
                if not baseline.contains("import", text) and "evallab" not in text
            }
        elif isinstance(node, (*DEFINITIONS, ast.Assign, ast.AnnAssign)):
            defined |= find_bindings(node)
            if ast.unparse(node) not in starter_code:
                own_names |= {n for n in find_bindings(node) if not baseline.contains("name", n)}
    collisions = {name: f"my_{name}" for name in own_names & starter_names}
    source = rename_globals(source, collisions)
    bound = find_bindings(parse_module(source))
    renamed = {old: new for old, new in collisions.items() if old not in bound}
    aliases = {
        alias.name: RENAMED[alias.name]
        for node in original.body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if f"{node.module}.{alias.name}" in SUCCESSORS
        and alias.name in RENAMED.keys() - defined - own_names
        and not alias.asname
    }
    return rename_globals(source, aliases), renamed


def _get_range_with_comments(node: ast.stmt, lines: list[str]) -> range:
    """Return the line range of `node`, with the indented comments that end a compound statement."""
    span = get_line_range(node)
    if not hasattr(node, "body"):
        return span
    for index in range(span.stop, len(lines)):
        if re.match(r"\s+#", lines[index]):
            span = range(span.start, index + 1)
        elif lines[index].strip():
            break
    return span


def _convert_docstring_notes(node: ast.Module | ast.FunctionDef, baseline: Baseline) -> list[str]:
    """Return the lines that the learner wrote in a docstring, as comments."""
    lines = (ast.get_docstring(node) or "").splitlines()
    return [f"# {s.strip()}" for s in lines if s.strip() and not baseline.contains("docstring", s)]


def _extract_gap(
    node: ast.FunctionDef,
    old_node: ast.FunctionDef,
    lines: list[str],
    comments: dict[int, str],
    baseline: Baseline,
) -> Gap:
    statements, first = get_statements(node), node.body[0]
    prefix = lines[first.lineno - 1].encode()[: first.col_offset].decode()
    has_docstring = len(statements) < len(node.body)
    start = get_line_range(first).stop if has_docstring else get_line_range(first).start
    while not has_docstring and lines[start - 1].strip()[:1] in ("#", ""):
        start -= 1
    indent = prefix if prefix.isspace() else "    "
    body = [
        (line, line.strip() == comments.get(index) and baseline.contains("comment", line))
        for index, line in enumerate(lines[start:], start)
    ]
    if not prefix.isspace() or (statements and statements[0].lineno <= start):
        # The code shares a line with the signature or the docstring.
        code = "\n".join(map(ast.unparse, statements))
        body, start = [(indent + line, False) for line in code.split("\n")], len(lines)
    header = range(get_line_range(node).start, start)
    notes = [comments[i] for i in header if i in comments]
    notes = [note for note in notes if not baseline.contains("comment", note)]
    notes += _convert_docstring_notes(old_node, baseline)
    decorators = [f"@{ast.unparse(decorator)}" for decorator in node.decorator_list]
    signature = f"def {format_signature(node).removesuffix(' -> ')}:"
    if not statements:
        body.append((indent + PLACEHOLDER, False))
    return Gap(
        decorators=[line for line in decorators if not line.startswith("@task(")],
        signature=[] if baseline.contains("signature", format_signature(old_node)) else [signature],
        body=[*((indent + note, False) for note in notes), *body],
        indent=indent,
        code="" if is_empty_gap(node) else "\n".join(map(ast.unparse, statements)),
    )
