"""Find the gaps in a script's source, and generate a starter from a solution."""

import ast
import re
import warnings
from functools import lru_cache
from pathlib import Path
lazy import io
lazy import tokenize

PLACEHOLDER = "raise NotImplementedError  # TODO: replace this line with your code"
# What `ast.parse` raises for invalid or too deeply nested source.
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)


def read_source(path: Path) -> str:
    """Return a script's text, without the byte-order mark that some Windows editors write."""
    return path.read_text(encoding="utf-8-sig")


@lru_cache(maxsize=64)  # called for each gap of a script, and by each step of a check
def parse_module(source: str | bytes) -> ast.Module:
    """Return a shared tree, which the caller must not modify."""
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def parse_functions(source: str | bytes) -> dict[str, ast.FunctionDef]:
    """Return the top-level functions by name. Raises SyntaxError, or ValueError on a null byte."""
    body = parse_module(source).body
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef)}


def find_marked_gaps(source: str | bytes) -> list[tuple[ast.FunctionDef, int]]:
    """Return each function that is marked `@task(N)`, with its N."""
    return [
        (function, int(match[1]))
        for function in parse_functions(source).values()
        for decorator in function.decorator_list
        if (match := re.fullmatch(r"task\((\d+)\)", ast.unparse(decorator)))
    ]


def get_statements(function: ast.FunctionDef) -> list[ast.stmt]:
    """Return a function's statements, without its docstring."""
    return function.body[ast.get_docstring(function) is not None :]


def is_empty_gap(function: ast.FunctionDef | None) -> bool:
    statements = [] if function is None else get_statements(function)
    return len(statements) == 1 and ast.unparse(statements[0]) == "raise NotImplementedError"


def get_line_span(statement: ast.stmt) -> slice:
    """Return a statement's lines, decorators included, as a slice of the file's lines."""
    first_node = (getattr(statement, "decorator_list", None) or [statement])[0]
    return slice(first_node.lineno - 1, statement.end_lineno)


def find_comment_indices(source: str) -> set[int]:
    """Return the zero-based indices of the lines that hold only a comment."""
    # From tokens, because a line inside a multi-line string may also start with "#".
    return {
        token.start[0] - 1
        for token in tokenize.generate_tokens(io.StringIO(source).readline)
        if token.type == tokenize.COMMENT and not token.line[: token.start[1]].strip()
    }


def generate_starter(solution: str, task_number: int | None = None) -> str:
    """Return the script with each gap's code removed, and its docstring and step comments kept.

    With `task_number`, the gaps of other tasks keep their code.
    """
    lines = solution.split("\n")
    comment_indices = find_comment_indices(solution)
    for function, number in reversed(find_marked_gaps(solution)):
        if task_number not in (None, number) or not (statements := get_statements(function)):
            continue
        start = get_line_span(statements[0]).start
        stop = get_line_span(function).stop
        comments = [lines[index] for index in range(start, stop) if index in comment_indices]
        # The indentation; or the signature or docstring, if the code starts on the same line.
        prefix = lines[start].encode()[: statements[0].col_offset].decode()
        if prefix.strip():
            lines[start:stop] = [prefix + PLACEHOLDER]
        else:
            lines[start:stop] = [*comments, prefix + PLACEHOLDER]
    return "\n".join(lines)
