"""List the edits of a function, the likeliest first."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from evallab.coach.localization.operators import GENERIC_OPERATORS, SPECIFIC_OPERATORS, Operator
from evallab.coach.localization.syntax import Replacements, get_line, get_name
from evallab.coach.localization.tracing import Trace

MAX_INTEGER = 10**7


class Edit(NamedTuple):
    description: str  # its operator's
    nodes: Sequence[ast.AST]  # several, if the same change is made to each
    replacements: Replacements
    is_generic: bool = False  # from GENERIC_OPERATORS


def iter_edit_groups(trace: Trace) -> Iterator[list[Edit]]:
    """Yield groups of equally likely edits. Those of a statement that raised come first."""

    def is_at_exception(edit: Edit) -> bool:
        return any(trace.tree.get_statement(node) is trace.failed_statement for node in edit.nodes)

    # An edit could make such a number an exponent, and no iteration limit ends that power.
    if any(type(value) is int and value > MAX_INTEGER for value in trace.values.values()):
        return
    postponed_groups = []
    for operator in SPECIFIC_OPERATORS:
        for edits in _iter_operator_groups(operator, trace):
            if trace.failed_statement:
                yield [edit for edit in edits if is_at_exception(edit)]
                postponed_groups.append([edit for edit in edits if not is_at_exception(edit)])
            else:
                yield edits
    yield from postponed_groups
    for operator in GENERIC_OPERATORS:
        for edits in _iter_operator_groups(operator, trace):
            yield [edit._replace(is_generic=True) for edit in edits]


def _iter_operator_groups(operator: Operator, trace: Trace) -> Iterator[list[Edit]]:
    """Yield the single edits, and then those that correct a repeated mistake."""
    similar_edits: dict[object, list[Edit]] = defaultdict(list)
    edits = []
    # Backwards, since a fault is most often close to where it shows.
    for node in reversed(trace.tree.parents):
        for index, result in enumerate(operator.mutate(node, trace)):
            replacements = {node: result} if isinstance(result, ast.AST) else result
            edits.append(Edit(operator.description, [node], replacements))
            similar_edits[_get_label(node), index].append(edits[-1])
    merged_edits = (edit for each in similar_edits.values() for edit in _iter_merged_edits(each))
    for group in (edits, merged_edits):
        yield [edit for edit in group if any(_has_run(node, trace) for node in edit.nodes)]


def _get_label(node: ast.AST) -> object:
    """Return a key that is equal for nodes at which a learner would repeat a mistake."""
    value = node.value if isinstance(node, ast.Constant) else None
    operators = getattr(node, "ops", [getattr(node, "op", None)])
    return type(node), get_name(node), value, type(operators[0])


def _has_run(node: ast.AST, trace: Trace) -> bool:
    """Return whether the statement that holds `node` may have affected the traced call."""
    is_jump = isinstance(node, ast.Break | ast.Continue)
    return is_jump or trace.tree.get_statement(node) in trace.statements


def _iter_merged_edits(edits: Sequence[Edit]) -> Iterator[Edit]:
    """Yield the edits of each line merged into one, and then all of them."""
    if len(edits) < 2:
        return
    lines = [list(group) for _, group in groupby(edits, lambda edit: get_line(edit.nodes[0]))]
    for group in [*(line for line in lines if 1 < len(line) < len(edits)), edits]:
        replacements = {old: new for edit in group for old, new in edit.replacements.items()}
        yield Edit(group[0].description, [edit.nodes[0] for edit in reversed(group)], replacements)
