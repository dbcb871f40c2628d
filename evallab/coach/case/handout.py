"""The assigned cases in a handout's cases/ directory: one zip for each, and an index.

The index maps a slow, salted hash of each student ID to a case. It lists no ID, and its order and
the zips' dates do not depend on the roster.
"""

import hashlib
import json
import secrets
import zipfile
from collections.abc import Mapping
from pathlib import Path

from evallab.coach.case.file_names import GIVEN_FILES
from evallab.coach.case.identity import (
    DEMONSTRATION_STUDENT,
    compute_practice_case_id,
    normalize_student_id,
)
from evallab.coach.case.rendering import render_case
from evallab.errors import LabError
from evallab.progress import track_progress

HANDOUT_DIRECTORY = "cases"
INDEX_FILE = "index.json"
ARCHIVE_SUFFIX = ".case"  # not .zip, which `grade` would search if a whole lab is handed in


def write_assigned_cases(lab: Path, case_ids: Mapping[str, str], seeds: Mapping[str, str]) -> None:
    """Write the cases of `seeds`, {case ID: seed}, and index `case_ids`, {student ID: case ID}."""
    directory, salt = lab / HANDOUT_DIRECTORY, secrets.token_hex(16)
    directory.mkdir()
    for case_id, seed in track_progress(sorted(seeds.items()), "Simulating cases"):
        with zipfile.ZipFile(directory / f"{case_id}{ARCHIVE_SUFFIX}", "w") as archive:
            for name, content in render_case(case_id, seed).items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    index = {_hash_student_id(student_id, salt): case for student_id, case in case_ids.items()}
    text = json.dumps({"salt": salt, "cases": index}, indent=1, sort_keys=True)
    (directory / INDEX_FILE).write_text(text + "\n", encoding="utf-8")


def has_case_index(lab: Path) -> bool:
    return (lab / HANDOUT_DIRECTORY / INDEX_FILE).exists()


def load_student_case(lab: Path, student_id: str) -> dict[str, bytes]:
    """Return the given files of the student's assigned case, or else of their practice case."""
    if not has_case_index(lab) or normalize_student_id(student_id) == DEMONSTRATION_STUDENT:
        return render_case(compute_practice_case_id(student_id))
    directory = lab / HANDOUT_DIRECTORY
    try:
        index = json.loads((directory / INDEX_FILE).read_bytes())
        case_id = index["cases"].get(_hash_student_id(student_id, index["salt"]))
        if case_id is not None:
            with zipfile.ZipFile(directory / f"{case_id}{ARCHIVE_SUFFIX}") as archive:
                return {name: archive.read(name) for name in GIVEN_FILES}
    except (OSError, ValueError, LookupError, zipfile.BadZipFile) as error:
        raise LabError(
            f"{HANDOUT_DIRECTORY}/ is damaged ({error}). Copy it again from your course's lab."
        ) from None
    raise LabError(
        f"No case was assigned to the ID {student_id!r}. Check its spelling, try your login or "
        "email address in the course, or ask your instructor."
    )


def _hash_student_id(student_id: str, salt: str) -> str:
    # scrypt, because student IDs are short enough to enumerate against a fast hash.
    password = normalize_student_id(student_id).encode()
    return hashlib.scrypt(password, salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()
