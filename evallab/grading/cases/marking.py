"""Grade the answer files of Task 23. They are data, so no sandbox is needed."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evallab.coach.case.answers import read_answer
from evallab.coach.case.identity import (
    ASSIGNED_ID_LENGTH,
    DEMONSTRATION_CASE_ID,
    compute_practice_case_id,
)
from evallab.coach.case.judging import MALFORMED_ANSWER, OTHER_CASE, judge_answer, reject_answer
from evallab.coach.tasks import Task
from evallab.coach.verdict import Location, Status, Verdict
from evallab.errors import LabError
from evallab.grading.cases.key import KEY_FILE_NAME, CaseKey, read_key
from evallab.grading.gradebooks.matching import match_members
from evallab.grading.students import Student


@dataclass(frozen=True)
class CaseOwners:
    key: CaseKey | None  # None if the class answered practice cases
    names: Mapping[str, str]  # by case ID
    case_ids: Mapping[Student, set[str]]  # those known to be the student's, or a teammate's


def find_case_owners(lab: Path, students: Sequence[Student]) -> CaseOwners:
    if key := read_key(lab):
        names = {case.case_id: case.name for case in key.cases}
        own_ids = dict(zip(students, _match_assigned_cases(key, students), strict=True))
    else:
        own_ids = {student: _list_practice_case_ids(student) for student in students}
        names = {case_id: each.name for each, case_ids in own_ids.items() for case_id in case_ids}
    by_id = {student.id: case_ids for student, case_ids in own_ids.items()}
    case_ids = {
        student: own_ids[student].union(*(by_id.get(each, ()) for each in student.teammate_ids))
        for student in students
    }
    return CaseOwners(key, names, case_ids)


def grade_answer(
    task: Task, student: Student, files: Mapping[str, bytes], owners: CaseOwners
) -> tuple[Verdict, list[str]]:
    """Return the verdict on a student's answer files, and any flag for the instructor."""
    if not files:
        message = "No answer files were submitted. Run the script, and then submit."
        return Verdict(task.number, Status.NOT_STARTED, message, Location(task.script)), []
    with tempfile.TemporaryDirectory() as directory:
        for name, content in files.items():
            Path(directory, name).write_bytes(content)
        try:
            answer = read_answer(Path(directory))
        except LabError as error:
            return reject_answer(task, MALFORMED_ANSWER, str(error)), []
    case_id, key, own_ids = answer.case_id, owners.key, owners.case_ids[student]
    if key is None and len(case_id) == ASSIGNED_ID_LENGTH:
        raise LabError(
            f"{student} answered an assigned case, and {task.lab} has no {KEY_FILE_NAME} to score "
            "it with. Copy that file from the lab that wrote the handout."
        )
    owner, prefix = owners.names.get(case_id), f"Task {task.number}:"
    # With a key, a student who matches no roster row may be the owner under another name.
    if owner and case_id not in own_ids and own_ids:
        message = f"This answer is for case {case_id}, which is another student's."
        flag = f"{prefix} another student's case ({owner})"
        return reject_answer(task, OTHER_CASE, message), [flag]
    if case_id == DEMONSTRATION_CASE_ID or (key and not owner):
        kind = (
            "the demonstration case" if case_id == DEMONSTRATION_CASE_ID else "an unassigned case"
        )
        message = f"This answer is for {kind}, {case_id}, and not for your own."
        return reject_answer(task, OTHER_CASE, message), [f"{prefix} answers {kind}"]
    verdict = judge_answer(task, answer, key.compute_seed(case_id) if key else case_id)
    if case_id in own_ids:
        return verdict, []
    description = f"the case of {owner}" if owner else f"practice case {case_id}"
    return verdict, [f"{prefix} scored on {description}; check that it is this student's"]


def _list_practice_case_ids(student: Student) -> set[str]:
    case_ids = set()
    for student_id in (student.id, student.name, *student.aliases):
        with suppress(LabError):  # a blank ID has no case
            case_ids.add(compute_practice_case_id(student_id))
    return case_ids - {DEMONSTRATION_CASE_ID}


def _match_assigned_cases(key: CaseKey, students: Sequence[Student]) -> list[set[str]]:
    # Moodle's ids differ between assignments, so an unmatched student is tried without the id.
    without_ids = [Student(student.name, aliases=student.aliases) for student in students]
    matches: list[set[str]] = [set() for _ in students]
    for candidates in (students, without_ids):
        for lms in dict.fromkeys(case.lms for case in key.cases):
            cases = [case for case in key.cases if case.lms is lms]
            indices = match_members(lms, cases, candidates)
            matches = [
                case_ids or {cases[index].case_id for index in case_indices}
                for case_ids, case_indices in zip(matches, indices, strict=True)
            ]
    return matches
