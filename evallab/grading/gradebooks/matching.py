"""Match the students of a download to those of a roster, or to the rows of an earlier run."""

import unicodedata
from collections.abc import Sequence
from typing import Protocol

from evallab.grading.students import Lms, Student
from evallab.text import format_single_line

type Lookup = dict[str, set[int]]  # roster indices, by normalized key

# Their ids are internal, so they mean nothing in another system.
INTERNAL_ID_SYSTEMS = (Lms.CANVAS, Lms.MOODLE)


class Member(Protocol):
    """A student of a roster."""

    @property
    def name(self) -> str: ...
    @property
    def id(self) -> str: ...
    @property
    def aliases(self) -> Sequence[str]: ...
    @property
    def group(self) -> str: ...


def match_members(
    lms: Lms, members: Sequence[Member], students: Sequence[Student]
) -> list[list[int]]:
    """Return, for each of `students`, the indices of the `members` that it denotes.

    There are several for a Moodle group, and none if the match is ambiguous.
    """
    ids: Lookup = {}
    aliases: Lookup = {}
    names: Lookup = {}
    groups: Lookup = {}
    for index, member in enumerate(members):
        logins = [each.partition("@")[0] for each in (member.id, *member.aliases) if "@" in each]
        for lookup, keys in (
            (ids, [_normalize_id(member.id)]),
            (aliases, [*map(_normalize_id, (*member.aliases, *logins))]),
            (names, _list_name_keys(member.name)),
            (groups, [_normalize_name(member.group)]),
        ):
            for key in filter(None, keys):
                lookup.setdefault(key, set()).add(index)

    def find_indices(student: Student) -> list[int]:
        name_key = _normalize_name(student.name)
        if student.lms is lms is Lms.MOODLE and name_key in groups:
            return sorted(groups[name_key])
        candidates = []
        if student.lms.is_compatible(lms):
            candidates.append(ids.get(_normalize_id(student.id)))
        # Within one LMS the id decides: the same name with another id is another student.
        if student.lms is not lms or lms is Lms.NONE:
            identifiers = [*student.aliases, student.name]
            if student.lms not in INTERNAL_ID_SYSTEMS:
                identifiers.append(student.id)
            are_ids_comparable = lms not in INTERNAL_ID_SYSTEMS or not student.id
            for lookup in [ids, aliases] if are_ids_comparable else [aliases]:
                candidates += [lookup.get(_normalize_id(each)) for each in identifiers]
            candidates.append(names.get(name_key))
        indices = next(filter(None, candidates), set())
        return list(indices) if len(indices) == 1 else []

    return [find_indices(student) for student in students]


def match_students(students: Sequence[Student], earlier: Sequence[Student]) -> list[int | None]:
    """Return each student's index in `earlier`: by name and id, or else by an id that is unique."""

    def get_key(student: Student) -> tuple[str, str]:
        # A spreadsheet drops an id's leading zeros.
        return format_single_line(student.name), format_single_line(student.id).lstrip("0")

    indices_by_key: dict[tuple[str, str], list[int]] = {}
    for index, student in enumerate(earlier):
        indices_by_key.setdefault(get_key(student), []).append(index)
    matches = [
        indices.pop(0) if (indices := indices_by_key.get(get_key(student))) else None
        for student in students
    ]
    for student_index, student in enumerate(students):
        if matches[student_index] is None and (student_id := get_key(student)[1]):
            candidates = [
                indices
                for (_, other_id), indices in indices_by_key.items()
                if other_id == student_id
                for index in indices
                if student.lms.is_compatible(earlier[index].lms)
            ]
            matches[student_index] = candidates[0].pop(0) if len(candidates) == 1 else None
    return matches


def _normalize_id(identifier: str) -> str:
    return identifier.casefold().lstrip("0")


def _normalize_name(name: str) -> str:
    """Drop case, accents, spaces and punctuation, as an LMS does in a file name."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name.casefold())))


def _list_name_keys(name: str) -> list[str]:
    """Return each rotation of the name's words, since the family name may come first or last."""
    words = name.replace(",", " ").split()
    return [_normalize_name("".join(words[i:] + words[:i])) for i in range(len(words))]
