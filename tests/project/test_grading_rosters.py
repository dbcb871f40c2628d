"""Read each kind of roster."""

import csv
import io

import pytest
from lms_exports import BLACKBOARD, CANVAS, MOODLE, PLAIN

from evallab.errors import LabError
from evallab.grading.gradebooks.roster import read_roster
from evallab.grading.students import Lms

GERMAN_MOODLE = (
    MOODLE.replace("Participant ", "Teilnehmer/in")
    .replace('Identifier,"Full name",Status,Grade', 'ID,"Vollständiger Name",Status,Bewertung')
    .replace("Maximum grade", "Bestwertung")
)


def reverse_columns(text):
    buffer = io.StringIO()
    csv.writer(buffer).writerows(row[::-1] for row in csv.reader(io.StringIO(text)))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "lms"),
    [
        (CANVAS.encode(), Lms.CANVAS),
        (CANVAS.replace(",", ";").replace("; ", ", ").encode("utf-8-sig"), Lms.CANVAS),
        (reverse_columns(CANVAS).encode(), Lms.CANVAS),
        (CANVAS.replace(",12,", ",12.0,").encode(), Lms.CANVAS),
        (MOODLE.encode(), Lms.MOODLE),
        (reverse_columns(MOODLE[1:].replace('\\"', "")).encode(), Lms.MOODLE),
        (GERMAN_MOODLE.encode(), Lms.MOODLE),
        (BLACKBOARD.encode("utf-16"), Lms.BLACKBOARD),
        (f"Class list\n\n{PLAIN};\n".encode("cp1252"), Lms.NONE),
    ],
    ids=range(9),
)
def test_roster_is_read_and_written_back_unchanged(tmp_path, content, lms):
    (tmp_path / "roster.csv").write_bytes(content)
    roster = read_roster(tmp_path / "roster.csv")
    assert roster.lms is lms
    assert [student.id for student in roster.students] == ["11", "12", "13"]
    assert roster.students[1].name in ("Student Twö", "Twö, Student")
    assert roster.sheet.replace_cells(0, {}) == content


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "no header"),
        ("a,b\n1,2\n", "no header"),
        ("id,name\n", "no students"),
        ("id,name\n1,a\n1,b\n", "Lines 2 and 3"),
        ('id,name\n1,"a\n2,b\n', "not closed"),
        ("PK\3\4\0\0", "not plain text"),
    ],
)
def test_invalid_roster_is_rejected(tmp_path, content, expected):
    (tmp_path / "roster.csv").write_text(content)
    with pytest.raises(LabError, match=expected):
        read_roster(tmp_path / "roster.csv")


def test_decimal_zero_is_dropped_from_every_identifier(tmp_path):
    (tmp_path / "roster.csv").write_text("name,id,SIS User ID\nStudent One,11.0,7001.0\n")
    (student,) = read_roster(tmp_path / "roster.csv").students
    assert (student.id, student.aliases) == ("11", ["7001"])
