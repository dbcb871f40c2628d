"""The search's mutation operators, in the order tried, each with the change that it makes.

An operator that can also compensate for a fault elsewhere, as a negation can, comes after those
that correct a fault in place. Those that seldom apply come first, since a slow gap gets only its
first `max_edits` edits. A description names no cause: a passing edit does not prove one.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from evallab.coach.localization import (
    calls,
    functions,
    mutations,
    statements,
    substitutions,
    wrappers,
)
from evallab.coach.localization.syntax import Replacements
from evallab.coach.localization.tracing import Trace


class Operator(NamedTuple):
    description: str  # `descriptions.describe_edit` lists its fields
    mutate: Callable[[ast.AST, Trace], Iterable[ast.AST | Replacements]]


def _adapt(description: str, mutate: Callable[[ast.AST], Iterable[ast.AST]]) -> Operator:
    return Operator(description, lambda node, _: mutate(node))


def _wrap(description: str, kinds: str, *templates: str) -> Iterator[Operator]:
    for template in templates:
        mutate = partial(wrappers.wrap_expression, template, kinds.split())
        yield Operator(description.replace("{}", "{code_in_context}"), mutate)


OTHER_VARIABLE = "using another variable for {code_in_context}"
OTHER_VALUE = "using another value for {code_in_context}"
OTHER_OPERATOR = "changing the operator of {code}"
OTHER_ORDER = "reordering {changed} in {code}"
NO_STATEMENT = "removing the statement {code}"
NUMERIC = "number array table"

SPECIFIC_OPERATORS = (
    *_wrap("looping over the items of {}, and not its keys alone,", "dict", "_.items()"),
    Operator("calling the function {code}", calls.add_call),
    Operator("using {name} itself in place of the call {code}", calls.remove_call),
    Operator("using the variable in place of the text {code}", substitutions.unquote_name),
    Operator("passing the last argument of {code} by keyword", calls.pass_by_keyword),
    _adapt("using another kind of statement for {code}", mutations.change_statement_type),
    _adapt("updating the value that {code} compares with", mutations.update_compared_value),
    Operator("moving {code} out of its block", statements.dedent_statement),
    Operator("moving {code} into a block", statements.indent_statement),
    Operator("skipping the later `if` statements once {code} holds", statements.chain_conditions),
    _adapt("using the sequence in {code} without a list around it", mutations.unpack_item),
    Operator("deriving {code_in_context} from a parameter", substitutions.replace_default),
    Operator("treating 0 unlike None in the test of {name}", substitutions.compare_with_none),
    Operator("using a length in place of {code}", functions.measure_length),
    Operator("using another name for {name_in_call}", functions.use_similar_name),
    _adapt("removing {removed} from {code}", mutations.remove_operand),
    _adapt(OTHER_OPERATOR, mutations.use_similar_operator),
    Operator(OTHER_VALUE, substitutions.assign_parameter),
    Operator(OTHER_VARIABLE, substitutions.use_similar_variable),
    _adapt(OTHER_VALUE, mutations.step_constant),
    _adapt("swapping the two sides of {code}", mutations.swap_operands),
    _adapt(OTHER_ORDER, mutations.swap_adjacent_items),
    _adapt("changing the index of {code}", mutations.change_index),
    Operator("taking one field of {code_in_context}", functions.select_field),
    Operator("using other text for {code_in_context}", substitutions.use_other_string),
    Operator("using a variable for the constant {code_in_context}", substitutions.vary_constant),
    _adapt("changing the parentheses of {code}", mutations.move_parentheses),
    _adapt("switching between = and += in {code}", mutations.change_assignment_type),
    _adapt(OTHER_OPERATOR, mutations.use_other_operator),
    _adapt("removing the argument {removed}", mutations.remove_keyword),
    Operator("giving {call} the option {keyword}", calls.add_option),
    _adapt("removing the first operator of {code}", mutations.remove_unary_operator),
    _adapt("removing {step} from {code}", mutations.remove_step),
    _adapt(NO_STATEMENT, mutations.remove_other_statement),
    _adapt("reordering the steps of {code}", mutations.swap_nested_steps),
    _adapt("removing {removed} from {code}", mutations.remove_item),
    _adapt("storing the result of {code}", mutations.store_result),
    _adapt(OTHER_VALUE, mutations.scale_constant),
    Operator("using another keyword in {code}", calls.rename_keyword),
    _adapt(OTHER_ORDER, mutations.reorder_items),
    Operator("passing one more argument to {call}", calls.pass_variable),
    Operator("passing other arguments to {call}", calls.pass_parameters),
)
GENERIC_OPERATORS = (
    Operator(OTHER_VARIABLE, substitutions.use_other_variable),
    _adapt(NO_STATEMENT, mutations.remove_statement),
    Operator("selecting from {code_in_context} with an index", wrappers.add_index),
    Operator("using the value at the index {code_in_context}", wrappers.use_as_index),
    *_wrap("negating the condition {}", "mask", "~_"),
    *_wrap("shifting {} by one", "number", "_ - 1", "_ + 1"),
    *_wrap("reversing the sign of {}", NUMERIC, "-_"),
    *_wrap("reducing {} to one number", "array mask", "np.mean(_)", "np.sum(_)", "np.max(_)"),
    *_wrap("reducing {} along an axis", "table", "np.mean(_, 1)", "np.mean(_, 0)"),
    *_wrap("taking one column of {}", "table", "_[:, 1]"),
    *_wrap("taking one item of {}", "array", "_[-1]", "_[0]"),
    *_wrap("dropping an item at one end of {}", "array mask", "_[:-1]", "_[1:]"),
    *_wrap("changing the axes of {}", "array table", "_[:, None]"),
    *_wrap("reordering the values of {}", "array set", "_[::-1]", "np.sort(list(_))"),
    *_wrap("dropping the repeated values of {}", "array", "np.unique(_)"),
    *_wrap("using a condition in place of the numbers {}", "array", "_ == 1"),
    *_wrap("converting the type of {}", "array mask table", "np.array(_, int)"),
    *_wrap("converting the type of {}", "number array mask table", "np.array(_, float)"),
    *_wrap("converting {} to a list", "generator zip map", "list(_)"),
    *_wrap("shifting {} by one", "array", "_ - 1", "_ + 1"),
    *_wrap("dropping the sign of {}", NUMERIC, "abs(_)"),
    *_wrap("taking the complement of {}", NUMERIC, "1 - _"),
    *_wrap("taking a power or a root of {}", NUMERIC, "np.sqrt(_)", "_ ** 2"),
    *_wrap("taking a logarithm of {}", NUMERIC, "np.log(_)"),
    *_wrap("scaling {} by a constant", NUMERIC, "_ * 2", "_ / 2"),
    *_wrap("bounding {}", "number array", "np.minimum(_, 1)"),
    *_wrap("negating the condition {}", "bool", "not _"),
    Operator(OTHER_VALUE, substitutions.replace_expression),
    Operator("adding a term or a factor to {code_in_context}", wrappers.add_operand),
)
