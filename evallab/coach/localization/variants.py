"""The worker's side of the search: probes that run edited copies of the learner's gap.

A variant is an index into the gap's edits. The judge sends only indices and the check's calls.
"""

import copy
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, wraps
from inspect import signature
from itertools import batched
from pathlib import Path
from types import FunctionType
from typing import Any

from evallab.coach.call_cache import call_cached
from evallab.coach.checks import Gap
from evallab.coach.diagnosis.trials import Case
from evallab.coach.localization.descriptions import describe_call, describe_edit, describe_variables
from evallab.coach.localization.edits import Edit, iter_edit_groups
from evallab.coach.localization.execution import compile_function, enforce_limits, monitor_loops
from evallab.coach.localization.snapshots import take_snapshots
from evallab.coach.localization.syntax import FunctionTree
from evallab.coach.localization.tracing import trace_call
from evallab.coach.plain_data import encode_value
from evallab.coach.source import read_source

type Probe = Callable[..., Any] | None

BATCH_SIZE = 24
MIN_ITERATION_LIMIT = 3000
MAX_RESULT_LENGTH = 100_000  # in JSON, so that a batch of results fits in one reply


def _call_gap(gap: Gap, function: Callable[..., Any], probe: Probe, case: Case) -> Any:
    variant = replace(gap, function=function)
    return variant.probe(probe, **case) if probe else variant(**case)


class Variants:
    """The edits of a gap that fails on the call (`probe`, `case`)."""

    def __init__(self, gap: Gap, probe: Probe, case: Case) -> None:
        self.gap, self.probe, self.case = gap, probe, case
        namespace = gap.function.__globals__
        for value in namespace.values():  # an edit may pass a helper an argument that never ends it
            if isinstance(value, FunctionType) and value.__globals__ is namespace:
                monitor_loops(value.__code__)
        self.source = read_source(Path(namespace["__file__"]))
        tree = FunctionTree.from_source(self.source, gap.name)
        self.trace = trace_call(tree, namespace, self._repeat_call)
        self.max_iterations = max(MIN_ITERATION_LIMIT, 3 * self.trace.iteration_count)
        self.edits: list[Edit] = []
        self.batches = (
            batch
            for group in iter_edit_groups(self.trace)
            for batch in batched(group, BATCH_SIZE, strict=False)
        )
        self.compile_variant = lru_cache(maxsize=1)(self._compile_variant)  # a check repeats it
        self.original_result = self.compute_result(None)

    def _repeat_call(self, function: Callable[..., Any]) -> Any:
        return _call_gap(self.gap, function, self.probe, copy.deepcopy(self.case))

    def _compile_variant(self, index: int | None) -> FunctionType:
        replacements = {} if index is None else self.edits[index].replacements
        function = compile_function(self.trace.tree, replacements, self.trace.namespace)
        monitor_loops(function.__code__)
        return function

    def compute_result(self, index: int | None) -> str | None:
        """Return a variant's result on the failing call as JSON, or None if it raises."""
        with suppress(BaseException), enforce_limits(self.max_iterations):
            result = json.dumps(encode_value(self._repeat_call(self.compile_variant(index))))
            return result if len(result) <= MAX_RESULT_LENGTH else None
        return None


_variants: Variants  # a worker searches one gap


def _cache_results(function: FunctionType) -> Callable[..., Any]:
    @wraps(function)
    def call_function(*arguments: Any, **keywords: Any) -> Any:
        bound = signature(function).bind(*arguments, **keywords)
        return copy.deepcopy(call_cached(function, *bound.args))

    return call_function


def start_search(gap: Gap, probe: Probe, case: Case, pure_functions: Sequence[str]) -> None:
    global _variants
    namespace = gap.function.__globals__
    for name in namespace.keys() & pure_functions:
        # `eval` resolves a lazy import, which a dictionary lookup does not.
        namespace[name] = _cache_results(eval(name, namespace))
    _variants = Variants(gap, probe, case)


def run_batch(_: Gap) -> list[str | None]:
    """Run the next few variants, all from one operator, on the failing call.

    Return each one's result, or None if it raises or changes nothing. No variant is left once the
    list is empty.
    """
    start = len(_variants.edits)
    _variants.edits += next(_variants.batches, ())
    results = map(_variants.compute_result, range(start, len(_variants.edits)))
    return [None if result == _variants.original_result else result for result in results]


def run_variant(gap: Gap, index: int | None, probe: Probe, case: Case) -> Any:
    """Run one of the check's calls on a variant, or on the unedited gap if `index` is None."""
    with enforce_limits(10 * _variants.max_iterations):  # other inputs may be larger
        return _call_gap(gap, _variants.compile_variant(index), probe, case)


def describe_variant(_: Gap, index: int) -> tuple[list[int], str, bool]:
    edit = _variants.edits[index]
    return *describe_edit(edit, _variants.trace, _variants.source), edit.is_generic


def record_values(gap: Gap, case: Case) -> dict[int, Any]:
    """Return the unedited gap's snapshots on `case`, by the index of their node in its tree."""
    tree, namespace = _variants.trace.tree, _variants.trace.namespace
    snapshots = take_snapshots(tree, namespace, lambda f: _call_gap(gap, f, None, case))
    return {index: snapshots[node] for index, node in enumerate(tree.parents) if node in snapshots}


def describe_code(_: Gap) -> list[str]:
    return list(describe_variables(_variants.trace.tree))


def describe_failing_call(_: Gap) -> list[str]:
    return list(describe_call(_variants.trace, _variants.source))
