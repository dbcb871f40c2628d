"""Random draws that are the same on the student's machine and on the instructor's."""

import random
from collections.abc import Iterable
from statistics import NormalDist

_STANDARD_NORMAL = NormalDist()


class Sampler:
    """A named stream of draws. Knowing one stream of a seed reveals nothing about another.

    Every draw derives from `Random.random`, the one sequence that Python guarantees across
    versions. Its other methods, and NumPy's generators, have no such guarantee.
    """

    def __init__(self, seed: str, stream: str) -> None:
        self._random = random.Random(f"{seed}/{stream}").random  # a str seed goes through SHA-512

    def draw_uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._random()

    def draw_integer(self, low: int, high: int) -> int:
        """Return an integer from `low` to `high`, inclusive."""
        return low + int((high - low + 1) * self._random())

    def draw_boolean(self, probability: float) -> bool:
        return self._random() < probability

    def draw_normal(self) -> float:
        return _STANDARD_NORMAL.inv_cdf(self._random() or 0.5)

    def draw_permutation[T](self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random())
