"""Render the files that a student is given. They hold no hidden parameter and no new outcome."""

from datetime import date, timedelta
from functools import cache
from pathlib import Path
from string import Template

from evallab.coach.case.file_names import GIVEN_FILES
from evallab.coach.case.hospital import AT_ASSESSMENT, Feature, Hospital, draw_hospital
from evallab.coach.case.identity import SIMULATOR_VERSION, format_patient_id
from evallab.coach.case.patients import (
    NEW_PATIENT_COUNT,
    Assessment,
    simulate_new_patients,
    simulate_training_rows,
)
from evallab.reporting.encoding import encode_csv, encode_json

START_DATE = date(2023, 1, 1)


def render_case(case_id: str, secret_seed: str | None = None) -> dict[str, bytes]:
    """Return the content of each of GIVEN_FILES. Without `secret_seed`, it is a practice case."""
    hospital = draw_hospital(secret_seed or case_id)
    dictionary = _list_columns(hospital)
    columns = [name for name, *_ in dictionary]
    training_rows = (
        [*_format_row(case_id, hospital, row), "" if row.outcome is None else int(row.outcome)]
        for row in simulate_training_rows(hospital)
    )
    new_rows = (_format_row(case_id, hospital, row) for row in simulate_new_patients(hospital))
    manifest = {
        "case": case_id,
        "cost_ratio": hospital.cost_ratio,
        "assigned": bool(secret_seed),
        "simulator_version": SIMULATOR_VERSION,
    }
    contents = (
        _format_brief(case_id, hospital).encode(),
        encode_csv([("column", "description", "recorded"), *dictionary]),
        encode_csv([columns, *training_rows]),
        encode_csv([columns[:-1], *new_rows]),
        encode_json(manifest),
    )
    return dict(zip(GIVEN_FILES, contents, strict=True))


def _list_columns(hospital: Hospital) -> list[tuple[str, str, str]]:
    return [
        ("patient_id", "Identifies the patient", "At admission"),
        ("date", "Date of the assessment", AT_ASSESSMENT),
        ("clinician_id", "Identifies the admitting clinician", "At admission"),
        ("sex", "F or M, typed by hand", "At admission"),
        *((each.name, _describe_feature(each), each.recorded) for each in hospital.features),
        ("complication", "The outcome: 1 or 0; blank if the notes were lost", "At discharge"),
    ]


def _describe_feature(feature: Feature) -> str:
    if not feature.missing_rate:
        return feature.description
    return f"{feature.description}; {feature.missing_code or 'blank'} if not measured"


def _format_row(case_id: str, hospital: Hospital, row: Assessment) -> list[str]:
    return [
        format_patient_id(case_id, row.patient_number),
        _format_date(row.day),
        f"C{row.clinician_number}",
        row.sex,
        *(_format_value(feature, row.z_scores[feature.name]) for feature in hospital.features),
    ]


@cache
def _format_date(day: int) -> str:
    return (START_DATE + timedelta(days=day)).isoformat()


def _format_value(feature: Feature, z_score: float | None) -> str:
    if z_score is None:
        return feature.missing_code
    return f"{feature.mean + feature.standard_deviation * z_score:.{feature.decimals}f}"


def _format_brief(case_id: str, hospital: Hospital) -> str:
    return Template(Path(__file__).with_name("brief.md").read_text(encoding="utf-8")).substitute(
        case_id=case_id,
        cost_ratio=hospital.cost_ratio,
        new_patient_count=f"{NEW_PATIENT_COUNT:,}",
        events="\n".join(f"- {_format_date(day)}: {text}" for day, text in hospital.events),
    )
