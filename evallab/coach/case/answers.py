"""Read and validate the two answer files. They are data: nothing in them is run."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from evallab.coach.case.file_names import CLAIM_FILE, DECISIONS_FILE
from evallab.coach.case.identity import format_patient_id, parse_case_id
from evallab.coach.case.patients import NEW_PATIENT_COUNT
from evallab.errors import LabError
from evallab.text import format_count
lazy from evallab.tables.cells import normalize_key
lazy from evallab.tables.files import read_table

MAX_ANSWER_BYTES = 1_000_000
DECISION_COLUMNS = ("patient_id", "decision")
CLAIM_KEYS = ("cost", "low", "high")
MAX_CLAIMED_COST = 1_000_000
DECISION_VALUES = frozendict(
    {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
)


@dataclass(frozen=True)
class Claim:
    """The expected mean cost per new patient, and its 95% confidence interval."""

    cost: float
    low: float
    high: float


@dataclass(frozen=True)
class Answer:
    case_id: str
    decisions: tuple[bool, ...]  # in the order of new_patients.csv
    claim: Claim


def read_answer(directory: Path) -> Answer:
    """Return the answer in `directory`. Raises LabError with the cause if it is malformed."""
    for path in (directory / DECISIONS_FILE, directory / CLAIM_FILE):
        if not path.is_file():
            raise LabError(
                f"{path.name} is missing. An answer is {DECISIONS_FILE} and {CLAIM_FILE}."
            )
        if path.stat().st_size > MAX_ANSWER_BYTES:
            raise LabError(f"{path.name} is larger than the limit of {MAX_ANSWER_BYTES:,} bytes.")
    claimed_case_id, claim = _read_claim(directory / CLAIM_FILE)
    rows = _read_decision_rows(directory / DECISIONS_FILE)
    case_id = next(filter(None, (parse_case_id(patient_id) for patient_id, _ in rows)), None)
    if case_id is None:
        raise LabError(
            f"{DECISIONS_FILE}: patient_id holds no ID from new_patients.csv. "
            "Copy that file's patient_id column."
        )
    if case_id != claimed_case_id:
        raise LabError(
            f"{DECISIONS_FILE} has the patients of case {case_id}, but {CLAIM_FILE} is for case "
            f"{claimed_case_id[:40]!r}. Write both files again, from your own case."
        )
    return Answer(case_id, _parse_decisions(case_id, rows), claim)


def _read_claim(path: Path) -> tuple[str, Claim]:
    try:
        data = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise LabError(f"{path.name} is not valid JSON: {error}.") from None
    for key in ("case", *CLAIM_KEYS):
        if not isinstance(data, dict) or key not in data:
            raise LabError(f'{path.name} has no key "{key}". brief.md shows the format.')
    for key in CLAIM_KEYS:
        if type(data[key]) not in (int, float) or not abs(data[key]) <= MAX_CLAIMED_COST:
            raise LabError(
                f'{path.name}: "{key}" must be a cost per patient, as a number without quotes; '
                f"got {json.dumps(data[key])[:40]}."
            )
    claim = Claim(*(float(data[key]) for key in CLAIM_KEYS))
    if not claim.low <= claim.cost <= claim.high:
        raise LabError(
            f"{path.name} must have low <= cost <= high; got low={claim.low:g}, "
            f"cost={claim.cost:g} and high={claim.high:g}."
        )
    return str(data["case"]), claim


def _read_decision_rows(path: Path) -> list[tuple[str, str]]:
    frame = read_table(path, target="decision").frame.rename(columns=normalize_key)
    columns = []
    for name in DECISION_COLUMNS:
        if list(frame.columns).count(normalize_key(name)) != 1:
            raise LabError(
                f"{path.name} needs one column named {name}. "
                f"Its first line should be: {','.join(DECISION_COLUMNS)}"
            )
        cells = frame[normalize_key(name)].astype(object).fillna("")
        columns.append([str(cell).strip() for cell in cells])
    return list(zip(*columns, strict=True))


def _parse_decisions(case_id: str, rows: list[tuple[str, str]]) -> tuple[bool, ...]:
    expected_ids = [format_patient_id(case_id, n + 1) for n in range(NEW_PATIENT_COUNT)]
    counts = Counter(patient_id for patient_id, _ in rows)
    for problem, patient_ids in (
        ("not in new_patients.csv", sorted(counts.keys() - set(expected_ids))),
        ("listed more than once", [key for key, count in counts.items() if count > 1]),
        ("missing", [key for key in expected_ids if key not in counts]),
    ):
        if patient_ids:
            raise LabError(
                f"{DECISIONS_FILE} has {format_count(len(patient_ids), 'patient')} {problem}, "
                f"such as {patient_ids[0][:40]!r}. Give one decision for each new patient, also "
                "for one with a missing value."
            )
    cells = dict(rows)
    for patient_id, cell in rows:
        if cell.lower() not in DECISION_VALUES:
            raise LabError(
                f"{DECISIONS_FILE}: the decision for {patient_id} must be 1 or 0; got "
                f"{cell[:40]!r}. A probability becomes a decision by a threshold."
            )
    return tuple(DECISION_VALUES[cells[patient_id].lower()] for patient_id in expected_ids)
