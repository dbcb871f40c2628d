"""Mutation operators that read only the syntax. Each yields the replacements for one node."""

import ast
from collections.abc import Iterator
from functools import reduce
from itertools import combinations, pairwise
from typing import Any

from evallab.coach.localization.syntax import copy_node
from evallab.coach.localization.vocabulary import OPERATOR_FAMILIES, SIMILAR_OPERATORS

MAX_ITEM_COUNT = 8  # of a sequence whose reorderings are tried
PRECEDENCE: dict[type, int] = {ast.Add: 0, ast.Sub: 0, ast.Pow: 2}  # any other operator has 1


def _get_operator_type(node: ast.AST) -> type:
    return type(node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", None))


def _set_operator(node: ast.AST, operator_type: type) -> ast.AST:
    if isinstance(node, ast.Compare):
        return copy_node(node, ops=[operator_type(), *node.ops[1:]])
    return copy_node(node, op=operator_type())


def use_similar_operator(node: ast.AST) -> Iterator[ast.AST]:
    for operator_type in SIMILAR_OPERATORS.get(_get_operator_type(node), ()):
        yield _set_operator(node, operator_type)


def use_other_operator(node: ast.AST) -> Iterator[ast.AST]:
    written = _get_operator_type(node)
    tried = (written, *SIMILAR_OPERATORS.get(written, ()))
    for family, candidates in OPERATOR_FAMILIES:
        if written in family:
            yield from (_set_operator(node, each) for each in candidates if each not in tried)
    if isinstance(node, ast.BoolOp):
        operator = ast.BitAnd() if written is ast.And else ast.BitOr()
        yield reduce(lambda left, right: ast.BinOp(left, operator, right), node.values)


def swap_operands(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub | ast.Div | ast.Pow):
        yield copy_node(node, left=node.right, right=node.left)


def remove_unary_operator(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.UnaryOp):
        yield node.operand


def remove_operand(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(left, _, right):
            yield from (left, right)
        case ast.BoolOp(values=values):
            yield from values


def step_constant(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield from (ast.Constant(value + step) for step in (1, -1))


def scale_constant(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
            candidates = [0, 1, 2, -1, 0.5, value / 10, value / 100, value / 2, float("inf")]
            if value < 100:  # a larger one may be a count of iterations
                candidates += [value * 10, value * 100, value * 2, float(value)]
            if 0 < value < 1 or 50 < value < 100:  # a level or a percentile
                whole = 1 if value < 1 else 100
                candidates += [whole - value, (whole + value) / 2, 0.95 * whole]
            tried = {repr(value + step) for step in (-1, 0, 1)}
            yield from (ast.Constant(each) for each in candidates if repr(each) not in tried)


def remove_keyword(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Call):
        for removed in node.keywords:
            yield copy_node(node, keywords=[each for each in node.keywords if each is not removed])


def _get_items(node: ast.AST) -> tuple[str, list[Any]]:
    field = {ast.Call: "args", ast.Dict: "values"}.get(type(node), "elts")
    items = getattr(node, field, [])
    return field, items if len(items) <= MAX_ITEM_COUNT else []


def _swap_items(node: ast.AST, first: int, second: int) -> ast.AST:
    field, items = _get_items(node)
    swapped = list(items)
    swapped[first], swapped[second] = items[second], items[first]
    return copy_node(node, **{field: swapped})


def swap_adjacent_items(node: ast.AST) -> Iterator[ast.AST]:
    for indices in pairwise(range(len(_get_items(node)[1]))):
        yield _swap_items(node, *indices)


def reorder_items(node: ast.AST) -> Iterator[ast.AST]:
    field, items = _get_items(node)
    for first, second in combinations(range(len(items)), 2):
        if second > first + 1:
            yield _swap_items(node, first, second)
    if len(items) > 2:
        for shift in range(1, len(items)):
            yield copy_node(node, **{field: items[shift:] + items[:shift]})
    if len(items) == 4:
        for order in ((3, 2, 1, 0), (1, 0, 3, 2), (1, 2, 0, 3), (1, 3, 0, 2), (2, 0, 3, 1)):
            yield copy_node(node, **{field: [items[index] for index in order]})
    if isinstance(node, ast.IfExp):
        yield copy_node(node, body=node.orelse, orelse=node.body)


def remove_item(node: ast.AST) -> Iterator[ast.AST]:
    field, items = _get_items(node)
    for index in range(len(items) if len(items) > 1 else 0):
        yield copy_node(node, **{field: items[:index] + items[index + 1 :]})


def unpack_item(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.List([ast.Call() | ast.Name() as item], ast.Load()):
            yield copy_node(node, elts=[ast.Starred(item)])


def remove_statement(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.Expr | ast.Assign | ast.Raise):
        yield ast.Pass()


def remove_other_statement(node: ast.AST) -> Iterator[ast.AST]:
    if isinstance(node, ast.If | ast.Break | ast.Continue | ast.AugAssign):
        yield ast.Pass()


def remove_step(node: ast.AST) -> Iterator[ast.AST]:
    """Replace a call, an index, an attribute or a condition with the value that it applies to."""
    match node:
        case ast.Call(function, arguments):
            yield from arguments[:2]
            if isinstance(function, ast.Attribute):
                yield function.value
        case ast.Subscript(value, ctx=ast.Load()) | ast.Attribute(value, ctx=ast.Load()):
            yield value
        case ast.List([item]):
            yield item
        case ast.IfExp(_, body, orelse):
            yield from (body, orelse)
        case ast.comprehension(ifs=[_, *_]):
            yield copy_node(node, ifs=[])


def _flatten_operation(node: ast.expr) -> list[Any]:
    """Return the operands and operators in their written order."""
    if not isinstance(node, ast.BinOp):
        return [node]
    return [*_flatten_operation(node.left), node.op, *_flatten_operation(node.right)]


def _build_operation(items: list[Any], root_index: int | None = None) -> Any:
    """Invert `_flatten_operation`, by Python's precedence except for the operator `root_index`."""
    if len(items) == 1:
        return items[0]
    indices = range(len(items) - 2, 0, -2)
    index = root_index or min(indices, key=lambda each: PRECEDENCE.get(type(items[each]), 1))
    left, right = _build_operation(items[:index]), _build_operation(items[index + 1 :])
    return ast.BinOp(left, items[index], right)


def move_parentheses(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Compare(first, [before, after], [ast.BinOp() as middle, last]):  # a == 0 & b == 0
            yield ast.BinOp(
                ast.Compare(first, [before], [middle.left]),
                middle.op,
                ast.Compare(middle.right, [after], [last]),
            )
    if not isinstance(node, ast.BinOp):
        return
    if isinstance(left := node.left, ast.BinOp):
        yield ast.BinOp(left.left, left.op, ast.BinOp(left.right, node.op, node.right))
    if isinstance(right := node.right, ast.BinOp):
        yield ast.BinOp(ast.BinOp(node.left, node.op, right.left), right.op, right.right)
    if 5 < len(items := _flatten_operation(node)) <= 2 * MAX_ITEM_COUNT:
        for index in range(1, len(items), 2):
            if not isinstance(items[index], ast.Add):
                yield _build_operation(items, index)


def _iter_operands(node: ast.AST) -> Iterator[tuple[ast.expr, Any]]:
    """Yield each operand of a step, and a function that applies the step to another operand."""
    match node:
        case ast.Call(function, [first, *others]):
            yield first, lambda new: copy_node(node, args=[new, *others])
        case ast.Call(ast.Attribute() as function):
            yield function.value, lambda new: copy_node(node, func=copy_node(function, value=new))
        case ast.BinOp(left, _, right):
            yield left, lambda new: copy_node(node, left=new)
            yield right, lambda new: copy_node(node, right=new)
        case ast.UnaryOp(_, operand):
            yield operand, lambda new: copy_node(node, operand=new)
        case ast.Compare(left):
            yield left, lambda new: copy_node(node, left=new)


def swap_nested_steps(node: ast.AST) -> Iterator[ast.AST]:
    """Turn f(g(x)) into g(f(x)), where a step is a call or an operator."""
    for inner, apply_outer in _iter_operands(node):
        if not (isinstance(node, ast.BinOp) and isinstance(inner, ast.BinOp)):
            for operand, apply_inner in _iter_operands(inner):
                yield apply_inner(apply_outer(operand))


def change_index(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.Subscript):
        return
    indices: list[ast.expr] = []
    match node.slice:
        case ast.Slice(lower, upper, step):
            one, minus_one = ast.Constant(1), ast.Constant(-1)
            indices += [ast.Slice(upper, lower, step), ast.Slice(one), ast.Slice(None, minus_one)]
            indices += [ast.Slice(step=minus_one), *filter(None, (lower, upper))]
        case ast.Tuple([first, second]):
            indices += [first, second]
            if isinstance(first, ast.Slice):
                row_count = ast.Call(ast.Name("len"), [node.value])
                indices.append(ast.Tuple([ast.Call(ast.Name("range"), [row_count]), second]))
        case index:
            indices += [ast.Tuple([ast.Slice(), index]), ast.Slice(index), ast.Slice(None, index)]
            indices += [ast.Constant(-1), ast.Constant(0)]
    yield from (copy_node(node, slice=index) for index in indices)


def change_statement_type(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Break():
            yield ast.Continue()
        case ast.Continue():
            yield ast.Break()
        case ast.Return(ast.Call() as value):
            yield ast.Raise(value)
        case ast.Expr(ast.Call(ast.Name("print"), [*_, value]) | value):
            yield ast.Return(value)
            yield ast.Raise(value)


def change_assignment_type(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Assign([ast.Name() | ast.Subscript() as target], value):
            yield ast.AugAssign(target, ast.Add(), value)
        case ast.AugAssign(target, _, value):
            yield ast.Assign([target], value)


def store_result(node: ast.AST) -> Iterator[ast.AST]:
    """Assign a discarded result to one of the variables from which it is computed."""
    if isinstance(node, ast.Expr):
        names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        for name in dict.fromkeys(names):
            yield ast.Assign([ast.Name(name, ast.Store())], node.value)


def update_compared_value(node: ast.AST) -> Iterator[ast.AST]:
    """Under `if score > best:`, add `best = score`."""
    match node:
        case ast.If(ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right])):
            for target, value in ((right, left), (left, right)):
                if isinstance(target, ast.Name):
                    update = ast.Assign([ast.Name(target.id, ast.Store())], value)
                    yield copy_node(node, body=[*node.body, update])
