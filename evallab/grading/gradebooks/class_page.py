"""The values that class.html displays."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, median

from evallab.diagnostics import Diagnostic, Severity
from evallab.grading.marks import ClassResult, Record, format_points, parse_points
from evallab.reporting.page import render_template
from evallab.text import format_single_line

CLASS_PAGE_NAME = "class.html"
MAX_BIN_COUNT = 12


def render_class_page(result: ClassResult, diagnostics: Sequence[Diagnostic] = ()) -> bytes:
    submitted = [record for record in result.records if record.mark.has_submission]
    totals = [total for record in submitted if (total := parse_points(record.total)) is not None]
    max_total = sum(result.points.values())
    return render_template(
        CLASS_PAGE_NAME,
        submitted_count=len(submitted),
        seeds=sorted({record.mark.seed for record in submitted if record.mark.seed is not None}),
        mean_total=fmean(totals or [0]),
        median_total=format_points(median(totals or [0])),
        max_total=format_points(max_total),
        bins=count_totals(totals, max_total),
        tasks=[(task, *result.count_statuses(task)) for task in result.points],
        mistakes=result.find_common_mistakes(),
        students=[_build_student_row(record) for record in result.records],
        warnings=[
            format_single_line(diagnostic.message)
            for diagnostic in diagnostics
            if diagnostic.severity is Severity.WARNING
        ],
    )


def count_totals(totals: Sequence[float], max_total: float) -> list[tuple[str, int]]:
    """Return (label, student count) for each bin. A bin includes its lower bound."""
    upper_bound = max([max_total, *totals])
    widths = (step * 10**power for power in range(12) for step in (1, 2, 5))
    width = next(width for width in widths if upper_bound / width < MAX_BIN_COUNT)
    counts = Counter(math.floor(max(total, 0) / width) for total in totals)
    is_exact = width == 1 and all(float(total).is_integer() for total in totals)
    return [
        (f"{low}" if is_exact or low == upper_bound else f"{low} to <{low + width}", counts[index])
        for index, low in enumerate(range(0, math.floor(upper_bound) + 1, width))
    ]


def _build_student_row(record: Record) -> dict[str, object]:
    notes = record.mark.notes if record.mark.has_submission else ()
    return {
        "name": format_single_line(record.student),
        "scores": [
            (format_points(score := record.get_score(number)), score != outcome.score)
            for number, outcome in record.mark.outcomes.items()
        ],
        "total": format_single_line(record.total),
        "is_total_edited": "total" in record.edits,
        "is_late": record.mark.is_late,
        "has_submission": record.mark.has_submission,
        "flags": [*map(format_single_line, record.flags)],
        "notes": [*map(format_single_line, notes)],
    }
