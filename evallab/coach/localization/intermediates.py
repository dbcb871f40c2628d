"""Narrow down a fault by the intermediate values that the gap shares with the reference.

This runs in the judge. The worker supplies the gap's values, and receives only the check's inputs.
"""

import ast
import copy
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import unwrap
from pathlib import Path
from typing import Any

import numpy as np

from evallab.coach.diagnosis.trials import Case
from evallab.coach.localization.descriptions import quote_code
from evallab.coach.localization.mutations import swap_operands
from evallab.coach.localization.slicing import slice_result
from evallab.coach.localization.snapshots import Snapshots, copy_numbers, take_snapshots
from evallab.coach.localization.syntax import FunctionTree, get_line, get_name
from evallab.coach.source import read_source
from evallab.coach.values import is_close
from evallab.text import join_with_and

MAX_QUOTED_STATEMENTS = 6  # a longer list narrows nothing down
MAX_QUOTED_VALUES = 4
MIN_MASK_SIZE = 8  # fewer zeros and ones are equal by chance
SHARED_VALUES_PREFIX = "A correct answer also computes"
STEP_PATTERN = re.compile(r"# Step (\d+): (.*(?:\n *# {3,}.*)*)")


@dataclass(frozen=True)
class Recording:
    """A function's values on each case. The first case is one that the gap fails."""

    source: str
    tree: FunctionTree
    snapshots: Sequence[Snapshots]

    @classmethod
    def from_reference(cls, function: Callable[..., Any], cases: Sequence[Case]) -> list[Recording]:
        """Record the reference, and each copy with a subtraction reversed that is as correct."""
        code, namespace = unwrap(function).__code__, unwrap(function).__globals__
        source = read_source(Path(code.co_filename))

        def record_tree(tree: FunctionTree) -> tuple[Recording, list[Any]]:
            results: list[Any] = []

            def call_function(case: Case, instrumented: Any) -> None:
                results.append(copy_numbers(instrumented(*copy.deepcopy(case).values())))

            calls = (partial(call_function, case) for case in cases)
            snapshots = [take_snapshots(tree, dict(namespace), call) for call in calls]
            return cls(source, tree, snapshots), results

        reference, expected = record_tree(FunctionTree.from_source(source, code.co_name))
        recordings = [reference]
        for node in reference.snapshots[0]:
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub) and _has_arrays(node):
                with reference.tree.apply_replacements({node: next(swap_operands(node))}):
                    recording, results = record_tree(FunctionTree(reference.tree.definition))
                recordings += [recording] if is_close(results, expected) else []
        return recordings

    def list_values(self, node: ast.AST) -> list[Any]:
        return [snapshots.get(node) for snapshots in self.snapshots]

    def list_informative_nodes(self, cases: Sequence[Case]) -> list[ast.AST]:
        """Return the expressions other than literals, arguments and near-constant values."""
        arguments = [[copy_numbers(case.get(name)) for case in cases] for name in cases[0]]
        return [
            node
            for node, value in self.snapshots[0].items()
            if value is not None
            and any(isinstance(each, ast.Name) for each in ast.walk(node))
            and _is_informative(values := self.list_values(node))
            and not any(_is_match(values, argument) for argument in arguments)
        ]


def _has_arrays(node: ast.BinOp) -> bool:
    return not any(isinstance(each, ast.Constant) for each in (node.left, node.right))


def _is_informative(values: Sequence[Any]) -> bool:
    numbers = np.concatenate([value for value in values if value is not None], axis=None)
    distinct = set(numbers[np.isfinite(numbers)].tolist())
    return len(distinct) > 1 and (len(distinct - {0, 1}) > 1 or numbers.size >= MIN_MASK_SIZE)


def _is_equal(a: Any, b: Any) -> bool:
    # A loop that yields one distinct number leaves a scalar, where its vectorized form is a vector.
    return is_close(*np.broadcast_arrays(a, b)) if a.ndim + b.ndim == 1 else is_close(a, b)


def _is_match(values: Sequence[Any], others: Sequence[Any]) -> bool:
    """Return whether they are equal on the first case, and on each other that evaluated both."""
    return others[0] is not None and all(
        a is None or b is None or _is_equal(a, b) for a, b in zip(values, others, strict=True)
    )


def _find_matches(
    answer: Recording, references: Sequence[Recording], cases: Sequence[Case]
) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Yield each pair of an expression of the answer and one of the reference that are equal."""
    nodes = {node: answer.list_values(node) for node in answer.list_informative_nodes(cases)}
    for reference in references:
        for other in reference.list_informative_nodes(cases):
            other_values = reference.list_values(other)
            yield from (
                (n, other) for n, values in nodes.items() if _is_match(values, other_values)
            )


def _get_variable_name(node: ast.AST, tree: FunctionTree) -> str:
    """Return the variable that `node` reads, or to which it is assigned."""
    match node, tree.parents.get(node):
        case (ast.Name(name), _) | (_, (ast.Assign([ast.Name(name)]), "value")):
            return name
    return ""


def describe_shared_values(
    answer: Recording, references: Sequence[Recording], cases: Sequence[Case]
) -> list[str]:
    """Return sentences on what the answer computes as the reference does, and on what remains."""
    reference = references[0]
    pairs = list(_find_matches(answer, references, cases))
    # A variable `fp` that holds the reference's `fn` is no correct value.
    reference_names = {node.id for node in reference.snapshots[0] if isinstance(node, ast.Name)}
    misnamed = {
        node for node, _ in pairs if _get_variable_name(node, answer.tree) in reference_names
    }
    misnamed -= {
        node
        for node, other in pairs
        if _get_variable_name(node, answer.tree) == _get_variable_name(other, reference.tree)
    }
    pairs = [(node, other) for node, other in pairs if node not in misnamed]
    # A variable that holds only part of a step may lack the rest, so its statement is quoted.
    pairs = [
        (node, other)
        for node, other in pairs
        if not isinstance(node, ast.Name) or _get_variable_name(other, reference.tree)
    ]
    remainder = slice_result(answer.tree, answer.snapshots[0], {node for node, _ in pairs})
    skipped_names = {"len", "range", "arange", *answer.tree.parameter_names}
    shared = [node for node in remainder.boundary if get_name(node) not in skipped_names]
    statements = [each for each in remainder.statements if not _is_trivial(each, cases[0])]
    if not shared:
        return []
    quotes = list(dict.fromkeys(quote_code(node, answer.source) for node in shared))
    sentences = [f"{SHARED_VALUES_PREFIX} {join_with_and(quotes[:MAX_QUOTED_VALUES])}."]
    if len(statements) <= MAX_QUOTED_STATEMENTS:
        sentences[0] += " So the fault is in what this code does, or leaves out:"
        for statement in statements or remainder.statements:
            sentences.append(
                f"  Line {get_line(statement)}: {quote_code(statement, answer.source)}"
            )
    # Code that ran only on other cases may hold the missing step.
    if all(snapshots.keys() <= answer.snapshots[0].keys() for snapshots in answer.snapshots):
        sentences += _describe_missing_step(reference, {other for _, other in pairs}, cases)
    return sentences if len(sentences) > 1 else []


def _is_trivial(statement: ast.stmt, case: Case) -> bool:
    """Return whether it only returns a variable, or selects a branch by a string argument."""
    match statement:
        case ast.If(ast.Compare(ast.Name(name))):
            return isinstance(case.get(name), str)
    return isinstance(statement, ast.Return) and isinstance(statement.value, ast.Name)


def _describe_missing_step(
    reference: Recording, matched: set[ast.AST], cases: Sequence[Case]
) -> Iterator[str]:
    """Name the starter's step whose value the answer lacks, unless its whole approach differs."""
    # A nested function, such as a loss to minimize, may be called with other arguments.
    if any(isinstance(node, ast.FunctionDef) for node in reference.tree.parents):
        return
    steps = {
        reference.source.count("\n", 0, match.start()) + 1: match
        for match in STEP_PATTERN.finditer(reference.source)
    }
    statements = slice_result(reference.tree, reference.snapshots[0], matched).statements
    missing_nodes = set(reference.list_informative_nodes(cases)) - matched
    step_lines = {
        max((line for line in steps if line < statement.lineno), default=0)
        for statement in statements
        if isinstance(statement, ast.Assign | ast.Return) and statement.value in missing_nodes
    }
    if 0 < len(step_lines) <= 2 and min(step_lines) > reference.tree.definition.lineno:
        number, text = steps[min(step_lines)].groups()
        text = re.sub(r"\n *# +", " ", text)
        yield f'Step {number} yields a value that your code never computes: "{text}"'
