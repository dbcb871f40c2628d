"""`@task(N)`: run the learner's code if there is any, and otherwise borrow the reference."""

from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

from evallab.coach.scripts import load_script
from evallab.coach.source import is_empty_gap, parse_functions
from evallab.coach.tasks import read_gap_numbers
from evallab.errors import LabError
from evallab.paths import find_lab

# For the last lines of a script's run: (task, gap) for each gap that was borrowed, and for each
# filled gap that has not been called.
BORROWED_GAPS: set[tuple[int, str]] = set()
UNCALLED_GAPS: set[tuple[int, str]] = set()


def task[**P, R](number: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a function as a gap of Task `number`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        path = Path(function.__code__.co_filename).resolve()
        lab = find_lab(path)
        if lab is None or path.is_relative_to(lab / "solution"):
            return function
        gap = (number, function.__name__)

        @wraps(function)
        def call_learner_code(*args: P.args, **kwargs: P.kwargs) -> R:
            UNCALLED_GAPS.discard(gap)
            return function(*args, **kwargs)

        @wraps(function)
        def call_reference(*args: P.args, **kwargs: P.kwargs) -> R:
            namespace, originals = _load_reference(_find_solution_script(lab, function.__name__))
            BORROWED_GAPS.add(gap)
            # The reference must call the learner's other gaps, not its own.
            learner_globals = function.__globals__
            namespace.update(
                {name: learner_globals[name] for name in originals if name in learner_globals}
            )
            result: R = originals[function.__name__](*args, **kwargs)
            return result

        if is_empty_gap(parse_functions(path.read_bytes()).get(function.__name__)):
            return call_reference
        UNCALLED_GAPS.add(gap)
        return call_learner_code

    return decorate


@cache
def _find_solution_script(lab: Path, gap: str) -> Path:
    """Search by gap name, not file name, so that a renamed copy of a script still runs."""
    scripts = sorted((lab / "solution").rglob("*.py"))
    matches = (
        path
        for path in scripts
        if f"def {gap}(".encode() in path.read_bytes() and gap in read_gap_numbers(path)
    )
    if (solution := next(matches, None)) is None:
        raise LabError(
            f"{gap} is empty, and solution/ has no gap of that name to borrow. "
            "Fill it, or restore its original name."
        )
    if is_empty_gap(parse_functions(solution.read_bytes())[gap]):
        raise LabError(
            f"Task {read_gap_numbers(solution)[gap]} is private, so there is no reference to "
            f"borrow. First fill {gap}, in {solution.relative_to(lab / 'solution').as_posix()}."
        )
    return solution


@cache
def _load_reference(solution: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    namespace = vars(load_script(solution, f"_reference_{solution.stem}"))
    return namespace, {name: namespace[name] for name in read_gap_numbers(solution)}
