"""Does Task 23 pass sound analyses, and fail each shortcut?

python -m benchmarks.cases             the 200 reported cases
python -m benchmarks.cases --tuning    50 other cases, on which the tolerances were chosen
python -m benchmarks.cases TEXT        only the analyses whose label contains TEXT
"""

import argparse
import importlib
import itertools
import pkgutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks import case_analyses
from benchmarks.case_analyses import Result, documented
from benchmarks.harness import MISSED_TARGETS, report_result
from evallab.coach.case.answers import Answer, Claim
from evallab.coach.case.diagnosis import Cause, diagnose_failure
from evallab.coach.case.hospital import Trap, draw_hospital
from evallab.coach.case.identity import compute_practice_case_id
from evallab.coach.case.rendering import render_case
from evallab.coach.case.scoring import score_answer


@dataclass(frozen=True)
class Analysis:
    label: str
    analyze: Callable[[Path], Result]
    trap: Trap | None = None  # run only on the cases that hold it
    cause: Cause | None = None  # what the feedback should name
    max_case_count: int | None = None


def configure_analysis(**options: Any) -> Callable[[Path], Result]:
    return partial(documented.analyze_case, options=documented.Options(**options))


def analyze_with_unit_interval(directory: Path) -> Result:
    decisions, (cost, _, _) = documented.analyze_case(directory)
    return decisions, (cost, 0, 1)


def iter_sound_analyses() -> Iterator[Analysis]:
    """Yield each module of case_analyses, and then the sound variants of `documented`."""
    for module in pkgutil.iter_modules(case_analyses.__path__):
        analyze = importlib.import_module(f"{case_analyses.__name__}.{module.name}").analyze_case
        yield Analysis(f"sound: {module.name}.py", analyze)
    for fraction, is_normal, is_first in itertools.product((None, 0.2), *[(False, True)] * 2):
        if fraction or is_normal or is_first:  # the remaining one is documented.py itself
            yield Analysis(
                f"variant: {f'{fraction:.0%} holdout' if fraction else 'cross-validated'}, "
                f"{'normal' if is_normal else 'bootstrap'}, {'first' if is_first else 'all'} rows",
                configure_analysis(
                    holdout_fraction=fraction, normal_interval=is_normal, first_rows_only=is_first
                ),
            )
    yield Analysis(
        "variant: corrects the drift", configure_analysis(correct_drift=True), Trap.DRIFT
    )


SOUND_ANALYSES = list(iter_sound_analyses())
SHORTCUTS = [
    Analysis(
        "keeps the post-outcome column",
        configure_analysis(keep_leak=True),
        Trap.LEAKAGE,
        Cause.LEAKAGE,
    ),
    Analysis(
        "splits a forest by row",
        configure_analysis(use_forest=True, split_by_row=True),
        Trap.REPEATED_PATIENTS,
        Cause.REPEATED_PATIENTS,
    ),
    Analysis(
        "row-level interval, cross-validated",
        configure_analysis(interval_by_row=True, normal_interval=True),
        Trap.REPEATED_PATIENTS,
        Cause.ROW_LEVEL_INTERVAL,
    ),
    Analysis("ignores drift", configure_analysis(ignore_drift=True), Trap.DRIFT, Cause.DRIFT),
    Analysis(
        "ignores the costs", configure_analysis(ignore_costs=True), cause=Cause.TREATS_TOO_FEW
    ),
    Analysis(
        "claims an interval from 0 to 1", analyze_with_unit_interval, cause=Cause.WIDE_INTERVAL
    ),
    Analysis(
        "drops sound columns by name",
        configure_analysis(drop_distractor=True),
        cause=Cause.DROPPED_FEATURE,
    ),
]
# Each answer is scored on the next case.
COPIED_ANSWER = Analysis("another student's answer, relabelled", documented.analyze_case)
ANALYSES_WITHOUT_TARGET = [
    # The holdout widens the interval by about as much as counting rows narrows it.
    Analysis(
        "row-level interval, 20% holdout",
        configure_analysis(interval_by_row=True, normal_interval=True, holdout_fraction=0.2),
        Trap.REPEATED_PATIENTS,
        Cause.ROW_LEVEL_INTERVAL,
    ),
    # Shows that the forest's claim fails because of the split, and not because of the forest.
    Analysis(
        "control: the forest, split by patient",
        configure_analysis(use_forest=True),
        Trap.REPEATED_PATIENTS,
        max_case_count=15,  # the forest is the slowest analysis by far
    ),
]


def iter_answers(
    case_id: str, directory: Path, analyses: Iterable[Analysis]
) -> Iterator[tuple[Analysis, Answer]]:
    """Write the case's given files to `directory`, and yield each applicable analysis's answer.

    Each case needs a directory of its own, as `documented` caches its fits by directory.
    """
    for name, content in render_case(case_id).items():
        (directory / name).write_bytes(content)
    traps = draw_hospital(case_id).traps
    for analysis in analyses:
        if analysis.trap is None or analysis.trap in traps:
            decisions, claim = analysis.analyze(directory)
            yield analysis, Answer(case_id, tuple(map(bool, decisions)), Claim(*claim))


def count_outcomes(
    case_ids: Iterable[str], analyses: Sequence[Analysis]
) -> dict[Analysis, Counter[str]]:
    counts = {analysis: Counter[str]() for analysis in analyses}
    previous_answer = None
    for case_id in case_ids:
        pending = [each for each in analyses if counts[each]["cases"] != each.max_case_count]
        with tempfile.TemporaryDirectory(prefix=case_id) as directory:
            answers = dict(iter_answers(case_id, Path(directory), pending))
        own_answer = answers.pop(COPIED_ANSWER, None)
        if previous_answer:
            answers[COPIED_ANSWER] = replace(previous_answer, case_id=case_id)
        previous_answer = own_answer
        hospital = draw_hospital(case_id)
        for analysis, answer in answers.items():
            score = score_answer(hospital, answer)
            counts[analysis].update(
                cases=1,
                passed=int(score.passed),
                decisions=int(score.has_good_decisions),
                claim=int(score.has_honest_claim),
            )
            if analysis.cause:
                cause = None if score.passed else diagnose_failure(hospital, answer, score)
                counts[analysis]["named"] += cause is analysis.cause
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("text", nargs="?", default="")
    parser.add_argument("--tuning", action="store_true")
    arguments = parser.parse_args()
    all_analyses = [*SOUND_ANALYSES, *SHORTCUTS, COPIED_ANSWER, *ANALYSES_WITHOUT_TARGET]
    analyses = [analysis for analysis in all_analyses if arguments.text in analysis.label]
    if not analyses:
        parser.error(f"no analysis has {arguments.text!r} in its label")
    prefix, case_count = ("tuning", 50) if arguments.tuning else ("report", 200)
    case_ids = (compute_practice_case_id(f"{prefix}-{index}") for index in range(case_count))
    with threadpool_limits(1):
        counts = count_outcomes(case_ids, analyses)
    columns = ("cases", "passed", "decisions", "claim", "named")
    print(f"{'':<50}" + "".join(f"{column:>10}" for column in columns))
    for analysis, row in counts.items():
        print(f"{analysis.label:<50}" + "".join(f"{row.get(name, ''):>10}" for name in columns))
    for analysis, row in counts.items():
        percent = 100 * row["passed"] / row["cases"]
        if analysis in SOUND_ANALYSES:
            report_result(analysis.label, percent, "% pass", at_least=95)
        elif analysis in SHORTCUTS:
            report_result(analysis.label, percent, "% pass", at_most=5)
        elif analysis is COPIED_ANSWER:
            report_result(analysis.label, percent, "% pass", at_most=0)
    sys.exit(bool(MISSED_TARGETS))


if __name__ == "__main__":
    main()
