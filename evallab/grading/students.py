"""A student's identity, and the learning management system (LMS) that issued it."""

from dataclasses import dataclass
from enum import StrEnum


class Lms(StrEnum):
    NONE = "plain"  # a plain CSV file, or directories named after students
    CANVAS = "Canvas"
    MOODLE = "Moodle"
    BLACKBOARD = "Blackboard"
    GRADESCOPE = "Gradescope"

    def is_compatible(self, other: Lms) -> bool:
        """Return whether equal ids from the two sources can denote one student."""
        return self is other or Lms.NONE in (self, other)


@dataclass(frozen=True)
class Student:
    name: str
    id: str = ""
    lms: Lms = Lms.NONE  # the system that issued `id`
    aliases: tuple[str, ...] = ()  # other identifiers, such as an email address
    teammate_ids: tuple[str, ...] = ()  # everyone who shares a Gradescope submission

    @property
    def sort_key(self) -> tuple[str, str, str]:
        return self.name.casefold(), self.name, self.id

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.id not in ("", self.name) else self.name
