"""Describe an edit, or a traced call. Only the learner's code is quoted."""

import ast
import re
from collections.abc import Iterator

import numpy as np

from evallab.coach.localization.edits import Edit
from evallab.coach.localization.syntax import FunctionTree, get_line, get_name
from evallab.coach.localization.tracing import Trace
from evallab.text import join_with_and

MAX_CODE_LENGTH = 80
LOOP_TYPES = ast.For | ast.While | ast.ListComp | ast.DictComp | ast.GeneratorExp
STEP_NAMES: dict[type, str] = {
    ast.Subscript: "the last index",
    ast.List: "the list",
    ast.IfExp: "the condition",
    ast.comprehension: "the condition",
}


def _get_code(node: ast.AST, source: str) -> str:
    code = ast.get_source_segment(source, node) or ast.unparse(node)
    if isinstance(node, ast.If | ast.For | ast.While):
        code = code.partition("\n")[0]
    return re.sub(r"\s+", " ", re.sub(r"(?<=[(\[{])\s+|,?\s*\n\s*(?=[)\]}])", "", code)).strip()


def quote_code(node: ast.AST, source: str) -> str:
    code = _get_code(node, source)
    half = MAX_CODE_LENGTH if isinstance(node, ast.stmt) else MAX_CODE_LENGTH // 2
    return f"`{code}`" if len(code) <= 2 * half else f"`{code[:half]} ... {code[-half:]}`"


def describe_edit(edit: Edit, trace: Trace, source: str) -> tuple[list[int], str]:
    """Return the edit's lines, and its operator's description with these fields filled in:

    code             the edited node
    code_in_context  the same, and the expression around it if that is short
    call             the call of which the node is the function, or else the node
    name             the node's name
    name_in_call     the same, and `call` if that is more than the name
    changed          its children that the edit moves
    removed          its children that the edit drops
    step             the function, attribute or index that the node applies
    keyword          the keyword argument that the edit adds
    """

    def quote_nodes(*nodes: ast.AST) -> str:
        return join_with_and(quote_code(each, source) for each in nodes or [node])

    node = edit.nodes[0]
    parent, field = trace.tree.parents[node]
    context = parent
    while isinstance(context, ast.UnaryOp | ast.Slice) or trace.tree.is_part_of_step(context):
        context = trace.tree.parents[context][0]
    has_context = isinstance(context, ast.expr | ast.keyword) and (
        len(_get_code(context, source)) <= MAX_CODE_LENGTH
    )
    replacement = edit.replacements.get(node, node)
    old_children, new_children = (
        [child for child in ast.iter_child_nodes(each) if isinstance(child, ast.expr | ast.keyword)]
        for each in (node, replacement)
    )
    added_keywords = [
        child.arg
        for child in new_children
        if isinstance(child, ast.keyword) and child not in old_children
    ]
    name, call = f"`{get_name(node)}`", quote_nodes(parent if field == "func" else node)
    text = edit.description.format(
        code=quote_nodes(node),
        code_in_context=quote_nodes(node) + f" in {quote_nodes(context)}" * has_context,
        call=call,
        name=name,
        name_in_call=name if name == call else f"{name} in {call}",
        changed=quote_nodes(
            *(a for a, b in zip(old_children, new_children, strict=False) if a is not b)
        ),
        removed=quote_nodes(*(a for a in old_children if a not in (replacement, *new_children))),
        step=f"`{get_name(node)}`" if get_name(node) else STEP_NAMES.get(type(node)),
        keyword=join_with_and(added_keywords or [""]),
    )
    lines = sorted(set(map(get_line, edit.nodes)))
    if other_lines := lines[1:]:
        text += f" (likewise on line{'s' * (len(other_lines) > 1)} {join_with_and(other_lines)})"
    elif len(edit.nodes) > 1:
        text += " (likewise elsewhere on that line)"
    return lines, text


def describe_call(trace: Trace, source: str) -> Iterator[str]:
    """Yield facts about the traced call that narrow down its fault, for when no edit passes."""

    def quote_line(node: ast.AST) -> str:
        return f"line {get_line(node)}: {quote_code(node, source)}"

    tree = trace.tree
    if trace.failed_statement or not trace.values:
        return
    last_node, result = next(reversed(trace.values.items()))
    if _has_nan(result):
        node = next(node for node, value in trace.values.items() if _has_nan(value))
        yield f"On this input, NaN first appears on {quote_line(node)}"
    returns = [node for node in tree.parents if isinstance(node, ast.Return)]
    if len(returns) > 1 and (statement := tree.get_statement(last_node)) in returns:
        yield f"On this input, the result comes from {quote_line(statement)}"


def describe_variables(tree: FunctionTree) -> Iterator[str]:
    """Yield the unused parameters, and each loop that reads the variable of an earlier loop."""
    names = [node for node in tree.parents if isinstance(node, ast.Name)]
    used_names = {node.id for node in names}
    if unused_names := [name for name in tree.parameter_names if name not in used_names]:
        yield f"Your code never uses {join_with_and(unused_names)}."
    stores = [node for node in names if isinstance(node.ctx, ast.Store)]
    for loop in (node for node in tree.parents if isinstance(node, ast.For)):
        for target in (node for node in ast.walk(loop.target) if node in stores):
            name = get_name(target)
            is_reassigned = any(each.id == name and each is not target for each in stores)
            later_reads = (
                node
                for node in names
                if node.id == name
                and node.lineno > (loop.end_lineno or 0)
                and any(isinstance(each, LOOP_TYPES) for each in tree.iter_ancestors(node))
            )
            if not is_reassigned and (read := next(later_reads, None)):
                yield (
                    f"The loop at line {read.lineno} reads `{name}`, which keeps its last value "
                    f"from the loop on line {loop.lineno}."
                )


def _has_nan(value: object) -> bool:
    is_float = isinstance(value, float) or (isinstance(value, np.ndarray) and value.dtype == float)
    return is_float and bool(np.isnan(np.asarray(value)).any())
