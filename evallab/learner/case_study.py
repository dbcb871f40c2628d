"""Load the Task 23 case for the learner's script, and save the script's answer."""

import inspect
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from evallab.coach.case.answers import DECISION_COLUMNS, Claim, read_answer
from evallab.coach.case.directory import CASE_COMMAND, read_manifest, write_case_files
from evallab.coach.case.file_names import (
    CASE_DIRECTORY,
    CLAIM_FILE,
    DECISIONS_FILE,
    NEW_PATIENTS_FILE,
    TRAINING_FILE,
)
from evallab.coach.case.identity import DEMONSTRATION_CASE_ID
from evallab.coach.case.rendering import render_case
from evallab.coach.source import is_empty_gap, parse_functions
from evallab.errors import LabError
from evallab.paths import find_lab
from evallab.reporting.encoding import encode_csv
from evallab.text import wrap_text


@dataclass(frozen=True, eq=False)
class Case:
    """The tables are as pandas reads them, with `date` parsed and nothing cleaned."""

    lab: Path
    case_id: str
    cost_ratio: int
    training: pd.DataFrame
    new_patients: pd.DataFrame

    @property
    def is_demonstration(self) -> bool:
        return self.case_id == DEMONSTRATION_CASE_ID


def load_case(script: str | Path = ".") -> Case:
    """Return the case of the lab that contains `script`. Without one, write the demonstration."""
    lab = find_lab(Path(script))
    if lab is None:
        raise LabError(f"{Path(script).resolve()} is not inside a lab.")
    directory = lab / CASE_DIRECTORY
    if not directory.exists():
        write_case_files(lab, render_case(DEMONSTRATION_CASE_ID))
    manifest = read_manifest(lab)
    try:
        training, new_patients = (
            pd.read_csv(directory / name, parse_dates=["date"])
            for name in (TRAINING_FILE, NEW_PATIENTS_FILE)
        )
    except (OSError, ValueError) as error:
        raise LabError(
            f"A table in {CASE_DIRECTORY}/ is missing or damaged ({error}). "
            f"To write it again: {CASE_COMMAND}"
        ) from None
    case = Case(lab, manifest.case_id, manifest.cost_ratio, training, new_patients)
    if case.is_demonstration:
        print(wrap_text(f"This is the demonstration case. For your own: {CASE_COMMAND}"))
    return case


def write_answer(case: Case, analyze: Callable[[Case], tuple[ArrayLike, Claim]]) -> None:
    """Save what `analyze` returns. An empty gap is not called: no reference fits every case."""
    function = inspect.unwrap(analyze)
    source = Path(function.__code__.co_filename).read_bytes()
    if is_empty_gap(parse_functions(source).get(function.__name__)):
        print(f"No answer was written, as {function.__name__} has no code yet.")
        return
    patient_ids = list(case.new_patients["patient_id"])
    match result := analyze(case):
        case (decisions, Claim() as claim):
            rows = _format_decisions(case, decisions, patient_ids)
        case _:
            raise LabError(
                f"{function.__name__} must return the decisions and a Claim, as in `return "
                f"decisions, Claim(cost, low, high)`; got {type(result).__name__}."
            )
    numbers = {key: float(value) for key, value in asdict(claim).items()}
    files = {
        DECISIONS_FILE: encode_csv([DECISION_COLUMNS, *rows]),
        CLAIM_FILE: (json.dumps({"case": case.case_id} | numbers) + "\n").encode(),
    }
    for backup in write_case_files(case.lab, files, back_up=not _has_own_answer(case)):
        print(f"Saved an earlier answer as {backup.relative_to(case.lab)}.")
    print(f"Wrote {DECISIONS_FILE} and {CLAIM_FILE} in {CASE_DIRECTORY}/.")


def _format_decisions(
    case: Case, decisions: ArrayLike, patient_ids: list[str]
) -> list[tuple[str, object]]:
    values = np.asarray(decisions)
    if values.shape != (len(patient_ids),):
        raise LabError(
            f"decisions must have one value for each of the {len(patient_ids):,} new patients; "
            f"got shape {values.shape}."
        )
    if list(case.new_patients["patient_id"]) != patient_ids:
        raise LabError("case.new_patients was reordered in place. Work on a copy of it.")
    return list(
        zip(patient_ids, values.astype(int) if values.dtype == bool else values, strict=True)
    )


def _has_own_answer(case: Case) -> bool:
    """Return whether case/ holds a valid answer to this case, which a new run may replace."""
    try:
        return read_answer(case.lab / CASE_DIRECTORY).case_id == case.case_id
    except LabError:
        return False
