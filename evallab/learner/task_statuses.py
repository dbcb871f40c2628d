"""Record in an Evaluation whether the learner's code or the reference produced its numbers."""

from collections.abc import Iterable
from dataclasses import replace

from evallab.coach.running import get_task_statuses
from evallab.coach.tasks import format_task_numbers
from evallab.coach.verdict import Status
from evallab.diagnostics import Diagnostic, Severity
from evallab.evaluation.results import Evaluation


def attach_task_statuses[E: Evaluation](evaluation: E, task_numbers: Iterable[int]) -> E:
    """Return `evaluation` with each task's status, and a warning if any task fails its check."""
    statuses = dict.fromkeys(task_numbers, "reference") | get_task_statuses()
    diagnostics = evaluation.diagnostics
    if failed := [number for number, status in statuses.items() if status == Status.FAILED]:
        message = (
            "Do not trust these numbers: they come from code that fails its check "
            f"({format_task_numbers(failed)})."
        )
        diagnostics = (Diagnostic("failed_task", Severity.WARNING, message), *diagnostics)
    provenance = replace(evaluation.provenance, task_statuses=frozendict(statuses))
    return replace(evaluation, diagnostics=diagnostics, provenance=provenance)
