"""Where a run's marks go: the output directory, and the roster's column if there is a roster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evallab.coach.course import Points
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.grading.gradebooks.assignment import Assignment, find_assignment, parse_assignment_id
from evallab.grading.gradebooks.history import History, read_history
from evallab.grading.gradebooks.lms_export import FEEDBACK_ZIP_NAME, GRADEBOOK_FILE_NAME
from evallab.grading.gradebooks.roster import read_roster
from evallab.grading.gradebooks.state import State
from evallab.parameters import format_parameter


@dataclass(frozen=True)
class Destination:
    directory: Path
    points: Points
    fresh: bool
    with_solution: bool
    partial_credit: bool
    assignment: Assignment | None = None
    diagnostics: Sequence[Diagnostic] = ()

    def read_history(self) -> History:
        if self.fresh:
            return History()
        return read_history(self.directory, self.points, self.partial_credit)


def add_roster(
    destination: Destination, state: State, roster_path: Path | None, assignment_name: str | None
) -> Destination:
    """Read the roster, or that of the previous run, so that gradebook.csv stays current."""
    diagnostics = []
    if roster_path is None and state.roster_path:
        if Path(state.roster_path).is_file():
            roster_path = Path(state.roster_path)
            assignment_name = assignment_name or state.assignment
            message = f"Used the roster of the previous run, {roster_path}."
            diagnostics.append(Diagnostic("roster_reused", Severity.INFO, message))
        else:
            message = (
                f"{state.roster_path} no longer exists, so {GRADEBOOK_FILE_NAME} and "
                f"{FEEDBACK_ZIP_NAME} were not written. Give {format_parameter('roster')} again."
            )
            diagnostics.append(Diagnostic("gradebook_outdated", Severity.WARNING, message))
    if roster_path is None:
        if assignment_name is not None:
            raise LabError(f"{format_parameter('assignment')} needs {format_parameter('roster')}.")
        return replace(destination, diagnostics=diagnostics)
    assignment = find_assignment(read_roster(roster_path), assignment_name)
    old_id, new_id = map(parse_assignment_id, (state.assignment or "", assignment.header))
    # Otherwise a student who skipped this assignment would get the marks of the previous one.
    if old_id and new_id and old_id != new_id:
        raise LabError(
            f"{destination.directory} holds the marks of {state.assignment!r}, not "
            f"{assignment.header!r}.\nChoose another {format_parameter('output')}, or add "
            f"{format_parameter('fresh')} to back them up and start again."
        )
    return replace(destination, assignment=assignment, diagnostics=diagnostics)
