"""The lab's case/ directory: write a case into it, and read which case it holds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evallab.coach.case.file_names import ANSWER_FILES, CASE_DIRECTORY, MANIFEST_FILE
from evallab.coach.case.identity import SIMULATOR_VERSION
from evallab.coach.reset import back_up_file
from evallab.errors import LabError

CASE_COMMAND = "python3 lab.py case --student YOUR_ID"


@dataclass(frozen=True)
class Manifest:
    case_id: str
    cost_ratio: int
    is_assigned: bool  # drawn from an instructor's key, so it cannot be scored in this lab


def read_manifest(lab: Path) -> Manifest:
    """Raises LabError if the lab has no case, or its manifest is damaged or outdated."""
    name = f"{CASE_DIRECTORY}/{MANIFEST_FILE}"
    try:
        data = json.loads((lab / name).read_bytes())
    except OSError, ValueError:
        data = None
    match data:
        case {"case": str(case_id), "cost_ratio": int(cost_ratio), "assigned": bool(is_assigned)}:
            # An assigned case is scored in the instructor's lab, whose key records the version.
            if not is_assigned and data.get("simulator_version") != SIMULATOR_VERSION:
                raise LabError(
                    f"{CASE_DIRECTORY}/ was written by another version of the lab, so this one "
                    f"cannot score it. To write it again: {CASE_COMMAND}"
                )
            return Manifest(case_id, cost_ratio, is_assigned)
    raise LabError(f"{name} is missing or damaged. To write it again: {CASE_COMMAND}")


def list_answer_files(lab: Path) -> list[Path]:
    return [path for name in ANSWER_FILES if (path := lab / CASE_DIRECTORY / name).exists()]


def write_case_files(lab: Path, files: Mapping[str, bytes], *, back_up: bool = True) -> list[Path]:
    """Write `files` into case/, and return the backups of those that had other content."""
    directory, backups = lab / CASE_DIRECTORY, []
    directory.mkdir(exist_ok=True)
    for name, content in files.items():
        path = directory / name
        if back_up and path.exists() and path.read_bytes() != content:
            backups.append(back_up_file(lab, path))
        path.write_bytes(content)
    return backups
