"""Identify the submissions that have only a directory's or zip's name, from a plain roster."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from evallab.grading.gradebooks.assignment import Assignment
from evallab.grading.gradebooks.history import History
from evallab.grading.gradebooks.matching import match_members
from evallab.grading.students import Lms, Student
from evallab.grading.submissions.layouts import Submission


def identify_submissions(
    submissions: Sequence[Submission], assignment: Assignment | None, history: History
) -> list[Submission]:
    """Give each the roster's name and id, and keep its own name as an alias.

    A resubmission under another name then replaces the student's row. An LMS's roster is not used:
    Canvas's and Moodle's ids would match the wrong students of a case key or another download.
    """
    students = [submission.student for submission in submissions]
    identified: dict[Student, Student] = {}
    if assignment and assignment.roster.lms is Lms.NONE:
        members = assignment.roster.students
        matches = match_members(Lms.NONE, members, students)
        counts = Counter(index for indices in matches for index in indices)
        identified = {
            student: Student(members[index].name, members[index].id, aliases=(student.name,))
            for student, indices in zip(students, matches, strict=True)
            for index in indices
            if student.lms is Lms.NONE and counts[index] == 1
        }
    # A name that has a row keeps it, whichever roster this run has.
    identified |= {Student(name): student for name, student in history.plain_students.items()}
    return [replace(s, student=identified.get(s.student, s.student)) for s in submissions]
