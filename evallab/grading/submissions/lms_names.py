"""Parse the student and the file name that an LMS encodes in the names of a download."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from evallab.grading.students import Lms
from evallab.grading.submissions.entries import READ_ERRORS, Entry, decode_text, read_entry

MOODLE_PATTERN = re.compile(
    r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_(?:file|onlinetext)_?(?P<file>.*)", re.S
)
BLACKBOARD_PATTERN = re.compile(
    r"(?P<prefix>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)", re.S
)
ANONYMOUS_CANVAS_PATTERN = re.compile(
    r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[^\W_]+)_(?:(?P<upload>\d{1,18})_)?(?P<file>.+)", re.S
)
CANVAS_TEXT_PATTERN = re.compile(
    r"(?P<name>.+?)(?P<late>_LATE)?_(?P<id>\d+)_(?P<file>(?:text|link)\.html)", re.S
)
# A lookahead, so that overlapping candidates are all found.
CANVAS_IDS_PATTERN = re.compile(r"(?<=.)(?=_(?P<id>\d+)_(?P<upload>\d{1,18})_(?P<file>.+))", re.S)
MAX_GROUP_NUMBER_DIGITS = 2
MAX_NAME_LENGTH = 500  # bounds the patterns' backtracking


@dataclass(frozen=True)
class LmsName:
    lms: Lms
    name: str
    id: str = ""
    file: str = ""  # the student's own name for the file; empty for a directory or a receipt
    version: int = 0  # Canvas's attachment id, or the time of Blackboard's attempt
    is_late: bool = False


def parse_lms_names(entries: Sequence[Entry], depth: int = 0) -> dict[str, LmsName]:
    """Return the fields of each path component at `depth` that an LMS named."""
    names: dict[str, LmsName] = {}
    blackboard_entries, canvas_candidates = [], {}
    for text, entry in {e.parts[depth]: e for e in entries if len(e.parts) > depth}.items():
        if len(text) > MAX_NAME_LENGTH:
            continue
        if match := MOODLE_PATTERN.fullmatch(text):
            names[text] = LmsName(Lms.MOODLE, match["name"], match["id"] or "", match["file"])
        elif len(entry.parts) > depth + 1 or entry.is_directory:
            continue
        elif match := BLACKBOARD_PATTERN.fullmatch(text):
            blackboard_entries.append((match, entry))
        elif candidates := _list_canvas_candidates(text):
            canvas_candidates[text] = candidates
    return names | _parse_blackboard(blackboard_entries) | _resolve_canvas(canvas_candidates)


def _parse_blackboard(matches: Sequence[tuple[re.Match[str], Entry]]) -> dict[str, LmsName]:
    """Split TITLE_USERNAME by the receipts, or else by the prefix that all students share."""
    words = [match["prefix"].split("_")[:-1] for match, _ in matches]
    shared = takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))
    title = "_".join(column[0] for column in shared)
    students = {}
    for match, entry in matches:
        with suppress(*READ_ERRORS):
            text = "" if match["file"] else decode_text(read_entry(entry))[:500]
            receipt = re.match(r"Name: *(.*) \(([^()\n]+)\)", text)
            if receipt and match["prefix"].endswith(f"_{receipt[2]}"):
                students[match["prefix"]] = receipt[1], receipt[2]
    names = {}
    for match, _ in matches:
        username = match["prefix"].removeprefix(f"{title}_")
        name, username = students.get(match["prefix"], (username, username))
        attempt_time = int(match["time"].replace("-", ""))
        names[match[0]] = LmsName(Lms.BLACKBOARD, name, username, match["file"] or "", attempt_time)
    return names


def _list_canvas_candidates(text: str) -> list[LmsName]:
    """Return each way to read `text`: a group's name and a file's name may both hold numbers."""
    if match := ANONYMOUS_CANVAS_PATTERN.fullmatch(text) or CANVAS_TEXT_PATTERN.fullmatch(text):
        return [_build_canvas_name(match, match["name"], bool(match["late"]))]
    candidates = []
    for match in CANVAS_IDS_PATTERN.finditer(text):
        name = text[: match.start()]
        if name.endswith("_LATE"):
            return [_build_canvas_name(match, name.removesuffix("_LATE"), is_late=True)]
        # Canvas does not pad its ids, whereas a date such as lab_2027_01_alice.zip does.
        if not (match["upload"].startswith("0") and text.lower().endswith(".zip")):
            candidates.append(_build_canvas_name(match, name, is_late=False))
    return candidates


def _build_canvas_name(match: re.Match[str], name: str, is_late: bool) -> LmsName:
    attachment_id = int(match.groupdict().get("upload") or 0)
    return LmsName(Lms.CANVAS, name, match["id"], match["file"], attachment_id, is_late)


def _resolve_canvas(candidates: Mapping[str, Sequence[LmsName]]) -> dict[str, LmsName]:
    """Select one reading of each name. The attachment ids of one download are close together."""
    known_ids = [each[0].version for each in candidates.values() if len(each) == 1]
    typical_id = statistics.median([*filter(None, known_ids)] or [0])

    def select_reading(readings: Sequence[LmsName]) -> LmsName:
        if typical_id:
            return min(readings, key=lambda each: abs(math.log((each.version + 1) / typical_id)))
        return next((r for r in readings if len(r.id) > MAX_GROUP_NUMBER_DIGITS), readings[-1])

    names = {text: select_reading(readings) for text, readings in candidates.items()}
    # Canvas gives each upload its own id, so zips that share one only resemble its names.
    zips = {text: name for text, name in names.items() if text.lower().endswith(".zip")}
    counts = Counter(replace(name, file="") for name in zips.values() if name.version)
    lookalikes = {(name.name, name.id) for name, count in counts.items() if count > 1}
    return {
        text: name
        for text, name in names.items()
        if text not in zips or (name.name, name.id) not in lookalikes
    }
