"""The judge's side of the search. It starts once the verdict is decided, and only adds to it."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evallab.coach.channel import Call
from evallab.coach.checks import Gap
from evallab.coach.diagnosis.trials import Case
from evallab.coach.failures import Failure
from evallab.coach.localization import variants
from evallab.coach.localization.intermediates import Recording, describe_shared_values
from evallab.coach.localization.sensitivity import describe_ignored_values
from evallab.coach.localization.snapshots import Snapshots
from evallab.coach.localization.syntax import FunctionTree
from evallab.coach.plain_data import decode_value
from evallab.coach.remote import RemoteGap, WorkerError
from evallab.coach.source import read_source

# A wrong edit can pass on one seed by chance, above all where a result has few possible values.
SEED_OFFSETS = range(3)
EXTRA_EDIT_FRACTION = 0.15  # of max_edits; tried after the first pass, for those on other lines
MAX_FAULTS = 3
MAX_RECORDED_CASES = 6

type CheckRunner = Callable[[Gap, int], None]  # takes an offset to the seed; raises on a failure


class Fault(NamedTuple):
    lines: list[int]
    description: str
    is_generic: bool


class VariantGap(Gap):
    """An edited gap, as its check receives it. With no `index`, it has no edit.

    `known_result` is its result on the failing call, as JSON, so that the check need not repeat it.
    """

    def __init__(self, gap: RemoteGap, index: int | None, known_result: str = "") -> None:
        super().__init__(gap.name, gap.function, needs_diagnosis=False)
        self.original, self.index, self.known_result = gap, index, known_result

    def __call__(self, **case: Any) -> Any:
        return self.probe(None, **case)

    def probe(self, probe: Callable[..., Any] | None, /, **case: Any) -> Any:
        if self.known_result and self._is_failing_call(probe, case):
            result, self.known_result = self.known_result, ""  # a check may test repeatability
            return decode_value(json.loads(result))
        return _call_worker(
            self.original, variants.run_variant, index=self.index, probe=probe, case=case
        )

    def _is_failing_call(self, probe: Callable[..., Any] | None, case: Case) -> bool:
        gap = self.original
        calls = (Call(gap.name, None, each, True) for each in (case, gap.last_case))
        return probe is gap.last_probe and len(set(map(gap.script.encode_call, calls))) == 1


def _call_worker(gap: RemoteGap, function: Callable[..., Any], /, **arguments: Any) -> Any:
    """Run a function of `variants`. Unlike `gap.probe`, this keeps `gap.last_case`."""
    request = gap.script.encode_call(Call(gap.name, function, arguments, gap.expects_result))
    return gap.script.decode_reply(gap.script.fetch_reply(request))[0]


def locate_fault(failure: Failure, gap: RemoteGap, path: Path, run_check: CheckRunner) -> Failure:
    """Return `failure` with the edits that make the gap at `path` pass, or with other evidence."""
    evidence: list[str] = []
    # A worker's reply may be anything, and a variant may end the worker.
    with suppress(Exception, WorkerError):
        _call_worker(
            gap,
            variants.start_search,
            probe=gap.last_probe,
            case=gap.last_case,
            pure_functions=gap.pure_functions,
        )
        faults = _find_faults(gap, run_check)
        # If the unedited gap passes now, randomness or a global variable decides, and not the edit.
        if faults and not _is_passing(VariantGap(gap, None), run_check):
            summary = "\nOr line ".join(
                f"{each.lines[0]}: {each.description} makes {gap.name} pass." for each in faults
            )
            return failure._replace(
                message=f"Line {summary}\n{failure.message}",
                line=int(faults[0].lines[0]),
                function=gap.name,
            )
        evidence += map(str, _call_worker(gap, variants.describe_code))
        if gap.compared_cases:  # otherwise the traced call may not be the one that failed
            evidence += map(str, _call_worker(gap, variants.describe_failing_call))
            if gap.reference and not gap.script.task.is_private:
                evidence += _compare_values(gap, gap.reference, path)
                unedited_gap = VariantGap(gap, None)
                evidence += describe_ignored_values(unedited_gap, gap.reference, gap.last_case)
    return failure._replace(message="\n".join([failure.message, *evidence]))


def _compare_values(gap: RemoteGap, reference: Callable[..., Any], path: Path) -> list[str]:
    cases, source = gap.compared_cases[:MAX_RECORDED_CASES], read_source(path)
    nodes = list((tree := FunctionTree.from_source(source, gap.name)).parents)
    replies = (_call_worker(gap, variants.record_values, case=case) for case in cases)
    snapshots: list[Snapshots] = [
        {nodes[i]: None if value is None else np.asarray(value) for i, value in reply.items()}
        for reply in replies
    ]
    with np.errstate(all="ignore"):
        references = Recording.from_reference(reference, cases)
        return describe_shared_values(Recording(source, tree, snapshots), references, cases)


def _is_passing(variant: VariantGap, run_check: CheckRunner) -> bool:
    with suppress(Exception, WorkerError):
        for seed_offset in SEED_OFFSETS:
            run_check(variant, seed_offset)
        return True
    return False


def _find_faults(gap: RemoteGap, run_check: CheckRunner) -> list[Fault]:
    """Return the fault of the first variant that passes, and of those on other lines soon after."""

    @cache
    def may_be_correct(result: str) -> bool:
        return not gap.accepts_result or gap.accepts_result(decode_value(json.loads(result)))

    # Only a safeguard: `stop` ends the search, so that its result is repeatable.
    deadline = gap.script.start_time + gap.script.assignment.timeout_seconds / 2
    start, stop = 0, gap.max_edits
    faults: list[Fault] = []
    fallback: list[Fault] = []  # passed with a note, so the edit may have changed the method
    while start < stop and time.monotonic() < deadline:
        if not (results := _call_worker(gap, variants.run_batch)[: variants.BATCH_SIZE]):
            break
        for index, result in enumerate(results, start):
            if not (result and may_be_correct(result)):
                continue
            fault = Fault(*_call_worker(gap, variants.describe_variant, index=index))
            if faults and fault.is_generic and not faults[0].is_generic:
                return faults  # from here on, an edit that passes probably only compensates
            is_new = all(set(fault.lines).isdisjoint(each.lines) for each in faults)
            if not (is_new and _is_passing(variant := VariantGap(gap, index, result), run_check)):
                continue
            if variant.notes:
                fallback = fallback or [fault]
                continue
            faults.append(fault)
            stop = min(stop, index + int(EXTRA_EDIT_FRACTION * gap.max_edits))
            if len(faults) == MAX_FAULTS:
                return faults
        start += len(results)
    return faults or fallback
