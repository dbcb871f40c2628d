"""Carry the scripts, helper files and progress of an earlier lab into this one."""

import glob
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from evallab.coach.reset import write_backup
from evallab.coach.source import generate_starter, parse_module, read_source
from evallab.coach.tasks import list_tasks
from evallab.coach.updating.baseline import select_baseline
from evallab.coach.updating.extraction import Work, extract_work
from evallab.coach.updating.merging import merge_work
from evallab.coach.updating.migration import migrate_file, migrate_source
from evallab.coach.updating.old_lab import STATE_DIRECTORY, read_old_lab
from evallab.coach.updating.syntax import SOURCE_ERRORS
from evallab.paths import write_atomically
from evallab.text import join_with_and


@dataclass(frozen=True)
class UpdateReport:
    """Each list holds pairs of a path relative to the lab and a description."""

    carried: list[tuple[str, str]] = field(default_factory=list)
    not_carried: list[tuple[str, str]] = field(default_factory=list)
    overwritten: list[tuple[str, str]] = field(default_factory=list)  # work that was in this lab
    backups: list[tuple[str, str]] = field(default_factory=list)
    written: list[str] = field(default_factory=list)


def update_lab(lab: Path, old_path: Path) -> UpdateReport:
    """Carry the work at `old_path` into `lab`. The two may be the same directory."""
    scripts = _list_scripts(lab)
    old_lab, report = read_old_lab(old_path, scripts), UpdateReport()
    for script in scripts:
        _update_script(lab, script, old_lab.files, report)
    for name, content in old_lab.files.items():
        if name.startswith(f"{STATE_DIRECTORY}/"):
            _update_progress(lab, name, content, report)
        elif name not in scripts and not name.startswith("solution/"):
            _update_own_file(lab, name, content, report)
    for name in old_lab.skipped:
        if not (lab / name).exists() and not name.startswith("solution/"):
            report.not_carried.append((name, "not a Python file; copy it if you need it"))
    return report


def _list_scripts(lab: Path) -> list[str]:
    """Return the tasks' scripts, and those that the course provides because it dropped a task."""
    solution = lab / "solution"
    names = sorted(path.relative_to(solution).as_posix() for path in solution.rglob("*.py"))
    provided = [name for name in names if (lab / name).exists()]
    return list(dict.fromkeys([*(task.script for task in list_tasks(lab)), *provided]))


def _update_script(
    lab: Path, script: str, old_files: dict[str, bytes], report: UpdateReport
) -> None:
    starter = generate_starter(read_source(lab / "solution" / script))
    starters = [starter]
    with suppress(*SOURCE_ERRORS):
        old_starter = generate_starter(decode_source(old_files.get(f"solution/{script}", b"")))
        parse_module(old_starter)
        starters.insert(0, old_starter)
    current, old = _read_if_present(lab / script), old_files.get(script)

    def report_omission(content: bytes, description: str) -> None:
        copy = _save_backup(lab, script, content)
        report.not_carried.append((script, f"{description}. Your version is in {copy}"))

    works: dict[bytes, Work] = {}
    for content in dict.fromkeys(each for each in (current, old) if each is not None):
        try:
            source = decode_source(content)
            works[content] = extract_work(
                source, starter, select_baseline(script, source, starters)
            )
        except SOURCE_ERRORS as error:
            report_omission(content, _describe_parse_error(error))
        else:
            if edited := works[content].edited:
                report_omission(content, f"edits to provided code: {join_with_and(edited)}")
    if not works and current is not None:
        return  # the learner corrects the syntax error in place
    merge = merge_work(starter, list(works.values()) or [Work()])
    try:
        parse_module(merge.source)
    except SyntaxError:
        report_omission(list(works)[-1], "the merged script is invalid; copy your code by hand")
        return
    if old in works and merge.carried:
        report.carried.append((script, join_with_and(merge.carried)))
    if merge.unresolved:
        report_omission(list(works)[-1], _describe_unresolved(merge.unresolved))
    if merge.overwritten:
        report.overwritten.append((script, join_with_and(merge.overwritten)))
    if current not in works or decode_source(current) != merge.source:
        newline = "\r\n" if b"\r\n" in (old or current or b"") else "\n"
        content = merge.source.replace("\n", newline).encode()
        _write_file(lab, script, content, report, back_up=current != starter.encode())


def _update_own_file(lab: Path, name: str, content: bytes, report: UpdateReport) -> None:
    migrated = content
    if name.endswith(".py"):
        migrated = migrate_file(content)
        try:
            if unresolved := migrate_source(decode_source(content)).unresolved:
                report.not_carried.append((name, _describe_unresolved(sorted(unresolved.values()))))
        except SOURCE_ERRORS as error:
            description = f"copied without migrating its imports: {_describe_parse_error(error)}"
            report.not_carried.append((name, description))
    description = "the file" if migrated == content else "the file, with its imports migrated"
    report.carried.append((name, description))
    current = _read_if_present(lab / name)
    if current not in (None, content, migrated):
        report.overwritten.append((name, "the file"))
    if current != migrated:
        _write_file(lab, name, migrated, report)


def _update_progress(lab: Path, name: str, content: bytes, report: UpdateReport) -> None:
    kind, _, task_number = Path(name).stem.rpartition("-")
    if kind == "verdict":  # a cache, which the next check rebuilds
        return
    current = _read_if_present(lab / name)
    if kind == "hints":
        hint_count = _parse_hint_count(content)
        if hint_count > _parse_hint_count(current or b""):
            _write_file(lab, name, content, report, back_up=False)
        if hint_count:
            report.carried.append(
                (name, f"hint progress of Task {task_number} ({hint_count} shown)")
            )
    elif current in (None, content):
        report.carried.append((name, "progress"))
        if current is None:
            _write_file(lab, name, content, report)
    else:
        report.not_carried.append((name, "this lab has its own progress, which was kept"))


def _parse_hint_count(content: bytes) -> int:
    try:
        return int(content)
    except ValueError:
        return 0


def _describe_parse_error(error: BaseException) -> str:
    line = f" on line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
    cause = str(getattr(error, "msg", error)).rstrip(".")
    return f"syntax error{line} ({cause}). Correct it and run update again"


def _describe_unresolved(names: list[str]) -> str:
    return f"your code uses {join_with_and(names)}, which evallab no longer has"


def _read_if_present(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _save_backup(lab: Path, name: str, content: bytes) -> str:
    """Return the relative path of a backup with this content, and write it unless it exists."""
    path = Path(name)
    existing = sorted(filter(Path.is_file, (lab / "backups").glob(f"{glob.escape(path.stem)}-*")))
    backup = next((copy for copy in existing if copy.read_bytes() == content), None)
    backup = backup or write_backup(lab, path, content)
    return backup.relative_to(lab).as_posix()


def _write_file(
    lab: Path, name: str, content: bytes, report: UpdateReport, *, back_up: bool = True
) -> None:
    if back_up and (current := _read_if_present(lab / name)) is not None:
        report.backups.append((name, _save_backup(lab, name, current)))
    write_atomically(lab / name, content)
    report.written.append(name)
