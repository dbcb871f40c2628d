"""The instructor's case-key.json: a secret, and the case that each student was assigned."""

import hmac
import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from evallab.coach.case.identity import SIMULATOR_VERSION
from evallab.errors import LabError
from evallab.grading.students import Lms
from evallab.paths import write_atomically

KEY_FILE_NAME = "case-key.json"


@dataclass(frozen=True)
class AssignedCase:
    case_id: str
    name: str
    id: str
    aliases: Sequence[str]
    group: str
    lms: Lms


@dataclass(frozen=True)
class CaseKey:
    secret: str
    cases: Sequence[AssignedCase]

    def compute_seed(self, case_id: str) -> str:
        return hmac.new(self.secret.encode(), case_id.encode(), "sha256").hexdigest()


def create_key() -> CaseKey:
    return CaseKey(secrets.token_hex(32), ())


def read_key(lab: Path) -> CaseKey | None:
    """Return the lab's key, or None if it has none. Raises LabError if it cannot be used."""
    path = lab / KEY_FILE_NAME
    if not path.exists():
        return None
    try:
        data = json.loads(path.read_bytes())
        cases = [AssignedCase(**row | {"lms": Lms(row["lms"])}) for row in data["cases"]]
        key, version = CaseKey(str(data["secret"]), cases), data["simulator_version"]
    except (ValueError, LookupError, TypeError) as error:
        raise LabError(f"{path} is damaged ({error}). Restore it from your backup.") from None
    if version != SIMULATOR_VERSION:
        raise LabError(
            f"{path} is for simulator version {version}, and this lab has version "
            f"{SIMULATOR_VERSION}. Use the lab that wrote the handout."
        )
    return key


def write_key(lab: Path, key: CaseKey) -> None:
    """Replace the key atomically, with a file that only its owner can read."""
    content = json.dumps({"simulator_version": SIMULATOR_VERSION} | asdict(key), indent=1)
    write_atomically(lab / KEY_FILE_NAME, content.encode(), mode=0o600)
