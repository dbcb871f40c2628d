"""Mutation operators that move a statement. Each yields replacements for several nodes."""

import ast
from collections.abc import Iterator
from functools import reduce
from itertools import takewhile

from evallab.coach.localization.syntax import Replacements, build_block, copy_node
from evallab.coach.localization.tracing import Trace

BLOCK_TYPES = ast.For | ast.While | ast.If
MAX_MOVED_STATEMENTS = 3


def dedent_statement(node: ast.AST, trace: Trace) -> Iterator[Replacements]:
    """Move a block's last statements after it, or any statement of a loop before the loop."""
    parent, field = trace.tree.parents[node]
    if not (isinstance(node, ast.stmt) and isinstance(parent, BLOCK_TYPES)):
        return
    block = getattr(parent, field)
    index = block.index(node)
    if len(block) - index <= MAX_MOVED_STATEMENTS:
        shortened = copy_node(parent, **{field: block[:index] or [ast.Pass()]})
        yield {parent: build_block(shortened, *block[index:])}
    if isinstance(node, ast.Assign) and not isinstance(parent, ast.If):
        shortened = copy_node(parent, **{field: [*block[:index], ast.Pass(), *block[index + 1 :]]})
        yield {parent: build_block(node, shortened)}


def indent_statement(node: ast.AST, trace: Trace) -> Iterator[Replacements]:
    """Move the statements that follow a block into it, or an assignment into a later loop."""
    if not isinstance(node, ast.stmt):
        return
    block, following = (
        getattr(*trace.tree.parents[node]),
        trace.tree.list_following_statements(node),
    )
    if (index := block.index(node)) and isinstance(previous := block[index - 1], BLOCK_TYPES):
        for count in range(min(MAX_MOVED_STATEMENTS, len(following) + 1)):
            moved = [node, *following[:count]]
            extended = copy_node(previous, body=[*previous.body, *moved])
            yield {**dict.fromkeys(moved, ast.Pass()), previous: extended}
    for loop in following if isinstance(node, ast.Assign) else ():
        if isinstance(loop, ast.For | ast.While):
            yield {node: ast.Pass(), loop: copy_node(loop, body=[node, *loop.body])}


def chain_conditions(node: ast.AST, trace: Trace) -> Iterator[Replacements]:
    """Turn the `if` statements that directly follow one into its `elif` branches."""
    if not isinstance(node, ast.If) or node.orelse:
        return
    following = trace.tree.list_following_statements(node)
    if branches := [*takewhile(lambda each: isinstance(each, ast.If), following)]:
        chain = reduce(lambda tail, head: copy_node(head, orelse=[tail]), [*branches[::-1], node])
        yield {**dict.fromkeys(branches, ast.Pass()), node: chain}
