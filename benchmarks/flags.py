"""Measure how often `grade` flags honest students, and how often it flags planted copies.

Run `python -m benchmarks.flags`. An honest student answers each gap in one of five model-written
styles, and makes a random one-token error in some gaps.
"""

import random
import re
import sys
import tempfile
import textwrap
import tomllib
from collections.abc import Mapping
from pathlib import Path

from benchmarks.harness import MISSED_TARGETS, ROOT, report_result
from evallab.coach.source import get_statements, parse_functions
from evallab.coach.tasks import find_task
from evallab.coach.verdict import Status
from evallab.grading.flags import MIN_UNDISCLOSED_TOKENS, count_reference_tokens
from evallab.grading.gradebooks.output import SavedRun
from evallab.grading.marks import Record
from evallab.grading.runner import grade_class

TASKS = [find_task(ROOT, number) for number in range(1, 9)]
ANSWERS: dict[str, list[str]] = tomllib.loads(
    (ROOT / "benchmarks" / "answers" / "honest.toml").read_text(encoding="utf-8")
)
STYLE_COUNT = 5
OWN_STYLE_PROBABILITY, ERROR_PROBABILITY = 0.6, 0.15  # for each gap
TOKEN_ERRORS = {
    **{"0": "1", "1": "0", "2": "1", "+": "-", "-": "+", "*": "+", "/": "*", "&": "|"},
    **{">=": ">", "==": "!=", "min": "max", "max": "min", "mean": "sum", "sum": "mean"},
    **{"y_true": "y", "train": "test", "test": "train", "items": "keys", "False": "True"},
}


def add_error(body: str, rng: random.Random) -> str:
    tokens = [match for match in re.finditer(r"\w+|[>=]=|\S", body) if match[0] in TOKEN_ERRORS]
    if not tokens:
        return body
    token = rng.choice(tokens)
    return body[: token.start()] + TOKEN_ERRORS[token[0]] + body[token.end() :]


def draw_honest_answers(rng: random.Random) -> dict[str, str]:
    own_style, bodies = rng.randrange(STYLE_COUNT), {}
    for gap, styles in ANSWERS.items():
        body = styles[own_style] if rng.random() < OWN_STYLE_PROBABILITY else rng.choice(styles)
        bodies[gap] = add_error(body, rng) if rng.random() < ERROR_PROBABILITY else body
    return bodies


def write_submission(directory: Path, bodies: Mapping[str, str]) -> None:
    """Write the seven scripts, with the reference in each gap that `bodies` omits."""
    directory.mkdir(parents=True)
    for script, solution in {task.script: task.solution for task in TASKS}.items():
        source = solution.read_text(encoding="utf-8")
        lines = source.split("\n")
        for name, function in reversed(parse_functions(source).items()):
            if name in bodies:
                span = slice(get_statements(function)[0].lineno - 1, function.end_lineno)
                lines[span] = [textwrap.indent(bodies[name], "    ")]
        (directory / script).write_text("\n".join(lines), encoding="utf-8")


def grade_answers(answers: Mapping[str, Mapping[str, str]]) -> dict[str, Record]:
    runs: list[SavedRun] = []
    with tempfile.TemporaryDirectory() as name:
        for student, bodies in answers.items():
            write_submission(Path(name, "class", student), bodies)
        grade_class(ROOT, Path(name, "class"), Path(name, "marks"), on_saved=runs.append)
    return {record.student.name: record for record in runs[0].result.records}


def main(seed: int = 0, class_count: int = 2, class_size: int = 40) -> None:
    rng = random.Random(seed)
    styles = {
        f"style{index}": {gap: bodies[index] for gap, bodies in ANSWERS.items()}
        for index in range(STYLE_COUNT)
    }
    pairs = {f"pair{index}": draw_honest_answers(rng) for index in range(10)}
    planted = {f"{name}{suffix}": bodies for name, bodies in pairs.items() for suffix in "ab"}
    records = grade_answers(styles | planted | {"reference": {}})
    for name in styles:
        outcomes = records[name].mark.outcomes.items()
        if failed := [number for number, each in outcomes if each.status is not Status.PASSED]:
            raise RuntimeError(f"{name} of honest.toml fails Tasks {failed}")
    print("Tokens of each reference that the steps and hints do not disclose")
    for task in TASKS:
        token_count = count_reference_tokens(task)
        report_result(
            f"  Task {task.number}",
            token_count,
            "compared" * (token_count >= MIN_UNDISCLOSED_TOKENS),
        )
    print("Planted copies")
    report_result("  flags on a copy of solution/", len(records["reference"].flags), "", at_least=1)
    wrong_pairs = [
        record for name in pairs if (record := records[f"{name}a"]).total != str(len(TASKS))
    ]
    flagged_count = sum(bool(record.class_flags) for record in wrong_pairs)
    report_result(f"  flagged, of {len(wrong_pairs)} equal pairs with an error", flagged_count, "")
    honest = [
        record
        for _ in range(class_count)
        for record in grade_answers(
            {f"student{index}": draw_honest_answers(rng) for index in range(class_size)}
        ).values()
    ]
    print(f"{len(honest)} honest students, in classes of {class_size}")
    report_result("  flagged as copying solution/", sum(bool(r.mark.flags) for r in honest), "")
    report_result(
        "  flagged for a shared wrong answer", sum(bool(r.class_flags) for r in honest), ""
    )
    flagged_percent = 100 * sum(bool(record.flags) for record in honest) / len(honest)
    report_result("  flagged", flagged_percent, "%", at_most=5)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    sys.exit(bool(MISSED_TARGETS))
