"""The IDs of cases and patients."""

import hashlib
import re
import unicodedata

from evallab.errors import LabError

DEMONSTRATION_STUDENT = "demo"
# The same in every version, as lesson 23 and the worked answer rely on its columns and traps.
DEMONSTRATION_CASE_ID = "8f10289345"
PRACTICE_ID_LENGTH, ASSIGNED_ID_LENGTH = 10, 12  # so that an answer shows whether it needs a key
# Increase this with any change to what a seed draws: cases of another version cannot be scored.
SIMULATOR_VERSION = 2


def normalize_student_id(student_id: str) -> str:
    """Return `student_id` without differences of case, Unicode form or whitespace."""
    normalized = " ".join(unicodedata.normalize("NFKC", student_id).casefold().split())
    if not normalized or not normalized.isprintable():
        raise LabError(f"A student ID must be printable and not blank; got {student_id!r}.")
    return normalized


def compute_practice_case_id(student_id: str) -> str:
    """Return the ID of a case that needs no key. The ID is also its seed."""
    student_id = normalize_student_id(student_id)
    if student_id == DEMONSTRATION_STUDENT:
        return DEMONSTRATION_CASE_ID
    text = f"{SIMULATOR_VERSION}/{student_id}"
    return hashlib.sha256(text.encode()).hexdigest()[:PRACTICE_ID_LENGTH]


def format_patient_id(case_id: str, patient_number: int) -> str:
    """Return an ID that names its case. The letter stops a spreadsheet from reading a number."""
    return f"P{case_id}-{patient_number:05}"


def parse_case_id(patient_id: str) -> str | None:
    match = re.fullmatch(r"P([0-9a-f]+)-\d+", patient_id)
    return match[1] if match and len(match[1]) in (PRACTICE_ID_LENGTH, ASSIGNED_ID_LENGTH) else None
