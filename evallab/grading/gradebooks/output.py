"""Update the output directory with the marks of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from evallab.diagnostics import Diagnostic, Severity
from evallab.grading.flags import add_class_flags
from evallab.grading.gradebooks import feedback, lms_export, merging
from evallab.grading.gradebooks.class_page import CLASS_PAGE_NAME, render_class_page
from evallab.grading.gradebooks.destination import Destination
from evallab.grading.gradebooks.feedback import FEEDBACK_DIRECTORY
from evallab.grading.gradebooks.history import History
from evallab.grading.gradebooks.lms_export import FEEDBACK_ZIP_NAME, GRADEBOOK_FILE_NAME
from evallab.grading.gradebooks.marks_csv import (
    MARKS_FILE_NAME,
    build_unedited_cells,
    index_points,
    render_marks_csv,
)
from evallab.grading.gradebooks.overrides import (
    OVERRIDES_FILE_NAME,
    apply_overrides,
    read_overrides,
)
from evallab.grading.gradebooks.state import (
    STATE_FILE_NAME,
    State,
    StoredRecord,
    render_state,
)
from evallab.grading.marks import ClassResult, Mark, Record
from evallab.grading.students import Student
from evallab.reporting.output_directory import OutputDirectory, describe_backup

REPORT_NAMES = (MARKS_FILE_NAME, CLASS_PAGE_NAME, GRADEBOOK_FILE_NAME, FEEDBACK_ZIP_NAME)
WRITER = "marks"

type Files = dict[str, bytes]  # by relative path


@dataclass(frozen=True)
class SavedRun:
    result: ClassResult
    directory: Path
    file_names: Sequence[str]
    graded_records: Sequence[Record]
    pending_count: int  # submissions that an interruption left ungraded
    kept_count: int  # submissions from earlier runs
    diagnostics: Sequence[Diagnostic]


def prepare_output_directory(destination: Destination) -> None:
    """Fail before grading if overrides.csv is invalid, or a spreadsheet has locked a file."""
    read_overrides(destination.directory / OVERRIDES_FILE_NAME, destination.points)
    destination.directory.mkdir(parents=True, exist_ok=True)
    output = OutputDirectory(destination.directory, WRITER, backup_names=REPORT_NAMES)
    output.check_writable(REPORT_NAMES)
    if (path := destination.directory / MARKS_FILE_NAME).exists():
        path.open("ab").close()  # also if it was edited, which the check above skips


def save_run(
    destination: Destination,
    graded: Sequence[tuple[Mark, Path]],
    pending: Sequence[Student],
    diagnostics: Sequence[Diagnostic],
) -> SavedRun:
    """Merge and save `graded`, which pairs each mark with a file of its feedback's details."""
    directory, points = destination.directory, destination.points
    history = destination.read_history()  # again, since it may have been edited during the run
    records = merging.merge_marks(history.records, [mark for mark, _ in graded], points)
    drafts = {r.feedback_name: path for r, (_, path) in zip(records, graded, strict=False)}
    diagnostics = [*diagnostics, *destination.diagnostics]
    records, links, record_diagnostics = _apply_roster_and_overrides(destination, records, pending)
    graded_records = [record for record in records if record.feedback_name in drafts]
    changed_records = [r for r in records if r.feedback_name in drafts or r.overrides]
    diagnostics += record_diagnostics + merging.describe_kept_edits(changed_records)

    files, stored_records = _render_feedback(destination, history, records, drafts)
    state = State(stored_records, index_points(points), partial_credit=destination.partial_credit)
    reports = {MARKS_FILE_NAME: render_marks_csv(records, points, history.extra_columns)}
    if assignment := destination.assignment:
        roster, by_name = assignment.roster, {r.feedback_name: r for r in records}
        pairs = [(roster.students[index], by_name[name]) for index, name in sorted(links.items())]
        reports[GRADEBOOK_FILE_NAME], gradebook_diagnostics = lms_export.render_gradebook(
            assignment, pairs, points
        )
        reports[FEEDBACK_ZIP_NAME], zip_diagnostics = lms_export.render_feedback_zip(
            roster.lms, pairs, partial(_read_exported_feedback, destination, files)
        )
        diagnostics += gradebook_diagnostics + zip_diagnostics
        roster_path = str(roster.sheet.path.resolve())
        state = replace(state, roster_path=roster_path, assignment=assignment.header)
    result = ClassResult(records, points)
    reports[CLASS_PAGE_NAME] = render_class_page(result, diagnostics)
    files |= reports | {STATE_FILE_NAME: render_state(state)}
    forced_names = _list_forced_backups(destination, history, stored_records, files)
    output = OutputDirectory(directory, WRITER, (), {*files, *forced_names}, forced_names)
    if backup_directory := output.write_files(files):
        message = describe_backup(backup_directory)
        diagnostics.append(Diagnostic("files_backed_up", Severity.WARNING, message))
    kept_count = len(result.submitted_marks) - len(graded)
    return SavedRun(
        result, directory, [*reports], graded_records, len(pending), kept_count, diagnostics
    )


def _apply_roster_and_overrides(
    destination: Destination, records: list[Record], pending: Sequence[Student]
) -> tuple[list[Record], merging.RosterLinks, list[Diagnostic]]:
    """Return the records sorted by name, and with the flags that compare students."""
    points, path = destination.points, destination.directory / OVERRIDES_FILE_NAME
    links: merging.RosterLinks = {}
    diagnostics: list[Diagnostic] = []
    roster = destination.assignment.roster if destination.assignment else None
    if roster:
        records, links, diagnostics = merging.merge_roster(records, roster, pending, points)
    rows, row_diagnostics = read_overrides(path, points)
    records, override_diagnostics = apply_overrides(records, rows, roster, links)
    records = add_class_flags(sorted(records, key=lambda record: record.student.sort_key))
    return records, links, diagnostics + row_diagnostics + override_diagnostics


def _render_feedback(
    destination: Destination,
    history: History,
    records: Sequence[Record],
    drafts: Mapping[str, Path],
) -> tuple[Files, list[StoredRecord]]:
    """Return the feedback files to write, and the records to store.

    An edited file is left out, and so left alone, unless its points or its details have changed.
    """
    unchanged_paths = set(OutputDirectory(destination.directory, WRITER).list_unchanged_files())
    files, stored_records = {}, []
    for record in records:
        name, stored = record.feedback_name, history.stored.get(record.feedback_name)
        path = destination.directory / (relative_path := _get_feedback_path(name))
        summary = feedback.render_summary(record, destination.points)
        details = drafts[name].read_bytes() if name in drafts else None
        if details is None and stored is None:
            details = feedback.render_details(record.mark.notes, {}, {})
        old_digest = stored.details_digest if stored else ""
        digest = old_digest if details is None else feedback.compute_details_digest(details)
        if details is not None and (digest != old_digest or not path.exists()):
            files[relative_path] = summary.encode() + details
        elif stored and path.exists() and stored.summary != summary:
            content = path.read_bytes()
            files[relative_path] = feedback.replace_summary(content, stored.summary, summary)
        elif relative_path in unchanged_paths:
            files[relative_path] = path.read_bytes()  # or it would be removed as stale
        cells = build_unedited_cells(record)
        stored_records.append(StoredRecord(record.mark, name, cells, summary, digest))
    return files, stored_records


def _read_exported_feedback(destination: Destination, files: Files, record: Record) -> bytes:
    path = destination.directory / (name := _get_feedback_path(record.feedback_name))
    content = files.get(name) or (path.read_bytes() if path.exists() else b"")
    return content if destination.with_solution else feedback.remove_solution_diffs(content)


def _list_forced_backups(
    destination: Destination, history: History, records: Sequence[StoredRecord], files: Files
) -> set[str]:
    """Return the files to back up even if nobody has changed them since the previous run."""
    directory = destination.directory
    if destination.fresh:
        paths = (directory / FEEDBACK_DIRECTORY).glob("*.txt")
        return {*REPORT_NAMES, STATE_FILE_NAME, *(_get_feedback_path(p.name) for p in paths)}
    # A resubmission cannot always be told from another assignment, so no result is discarded.
    if replaced_paths := {
        _get_feedback_path(new.feedback_name)
        for new in records
        if (old := history.stored.get(new.feedback_name)) and old.mark.has_submission
        if (old.mark.outcomes, old.details_digest) != (new.mark.outcomes, new.details_digest)
    }:
        return {*REPORT_NAMES, STATE_FILE_NAME, *replaced_paths} & files.keys()
    # The previous run wrote the edits back into marks.csv, so its digest does not reveal them.
    has_edits = any(record.edits for record in history.records)
    if has_edits and (directory / MARKS_FILE_NAME).read_bytes() != files[MARKS_FILE_NAME]:
        return {MARKS_FILE_NAME}
    return set()


def _get_feedback_path(feedback_name: str) -> str:
    return f"{FEEDBACK_DIRECTORY}/{feedback_name}"
