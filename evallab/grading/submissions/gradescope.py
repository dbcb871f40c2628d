"""Read who submitted each directory of a Gradescope export."""

from collections.abc import Mapping, Sequence

lazy import yaml

from evallab.errors import LabError
from evallab.grading.students import Lms, Student
from evallab.grading.submissions.entries import (
    READ_ERRORS,
    Entry,
    decode_text,
    format_read_error,
    read_entry,
)

METADATA_FILE_NAME = "submission_metadata.yml"
MAX_METADATA_BYTES = 100 * 2**20  # it holds the autograder's output for every attempt


def read_submitters(metadata: Entry) -> dict[str, list[Student]]:
    """Return the submitters by directory name."""
    try:
        # BaseLoader constructs only strings, lists and dicts, so an id keeps its leading zeros.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        document = yaml.load(decode_text(read_entry(metadata, MAX_METADATA_BYTES)), loader)
    except (*READ_ERRORS, yaml.YAMLError) as error:
        raise LabError(f"Cannot read {metadata}: {format_read_error(error)}.") from error
    submitters = {}
    for directory, record in document.items() if isinstance(document, dict) else ():
        match record:
            case {":submitters": [*people]}:
                submitters[directory] = build_students(
                    [p for p in people if isinstance(p, dict)], ":"
                )
    if not any(submitters.values()):
        raise LabError(f"{metadata} has no :submitters: list, so it is not Gradescope's export.")
    return submitters


def build_students(
    submitters: Sequence[Mapping[str, object]], key_prefix: str = ""
) -> list[Student]:
    """Return the students of one submission. The id is the SID, or else the email address."""
    fields = [
        [str(submitter.get(key_prefix + key) or "") for key in ("name", "sid", "email")]
        for submitter in submitters
    ]
    ids = tuple(sid or email for _, sid, email in fields)
    return [
        Student(name, sid or email, Lms.GRADESCOPE, (email,), ids) for name, sid, email in fields
    ]
