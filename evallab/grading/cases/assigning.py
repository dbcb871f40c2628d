"""Assign a case to each student of a roster, and write the cases into a handout."""

import secrets
from collections import Counter
from dataclasses import replace
from pathlib import Path

from evallab.coach.case.handout import write_assigned_cases
from evallab.coach.case.identity import (
    ASSIGNED_ID_LENGTH,
    DEMONSTRATION_STUDENT,
    normalize_student_id,
)
from evallab.errors import LabError
from evallab.grading.cases.key import AssignedCase, CaseKey, create_key, read_key, write_key
from evallab.grading.gradebooks.roster import read_roster
from evallab.grading.students import Lms


def assign_cases(lab: Path, roster_path: Path) -> CaseKey:
    """Return the lab's key, extended to the roster. A student in the key keeps their case."""
    key, roster = read_key(lab) or create_key(), read_roster(roster_path)
    earlier_case_ids = index_case_ids(key)
    cases = {case.case_id: case for case in key.cases}
    for member in roster.students:
        case_id = secrets.token_hex(ASSIGNED_ID_LENGTH // 2)
        case = AssignedCase(
            case_id, member.name, member.id, member.aliases, member.group, roster.lms
        )
        # A case is inherited once, so that two students never share it.
        for student_id in _list_student_ids(case):
            if earlier_id := earlier_case_ids.get(student_id):
                earlier_case_ids = {k: v for k, v in earlier_case_ids.items() if v != earlier_id}
                case = replace(case, case_id=earlier_id)
                break
        cases[case.case_id] = case
    key = replace(key, cases=list(cases.values()))
    reachable_case_ids = set(index_case_ids(key).values())
    for case in key.cases:
        if case.case_id not in reachable_case_ids:
            raise LabError(
                f"{case.name} has no ID, login or email address in {roster_path.name} that is "
                "theirs alone, so they could not ask for their case. Add one."
            )
    return key


def index_case_ids(key: CaseKey) -> dict[str, str]:
    """Return {student ID: case ID}, for each ID that denotes exactly one student."""
    pairs = [(each, case.case_id) for case in key.cases for each in _list_student_ids(case)]
    counts = Counter([DEMONSTRATION_STUDENT, *(student_id for student_id, _ in pairs)])
    return {student_id: case_id for student_id, case_id in pairs if counts[student_id] == 1}


def write_case_handout(lab: Path, key: CaseKey, handout: Path) -> None:
    write_key(lab, key)  # first, so that no handout exists without its key
    seeds = {case.case_id: key.compute_seed(case.case_id) for case in key.cases}
    write_assigned_cases(handout, index_case_ids(key), seeds)


def _list_student_ids(case: AssignedCase) -> list[str]:
    """Return what the student may type. Students do not know Canvas's or Moodle's internal id."""
    if case.lms in (Lms.CANVAS, Lms.MOODLE):
        student_ids = list(case.aliases) or [case.name]
    else:
        student_ids = [case.id, *case.aliases]
    return list(dict.fromkeys(map(normalize_student_id, student_ids)))
