"""Print the feedback on each answer in benchmarks/wrong_answers, below its true cause.

`python -m benchmarks.diagnosis [development] [held_out]`. The counts are automatic. Whether a
message is true to the cause takes a reader; docs/checks.md gives the criteria.
"""

import sys
import textwrap
import tomllib
from collections.abc import Sequence

from benchmarks.answer_files import judge_bodies
from benchmarks.harness import ROOT, report_result
from evallab.coach.checks import UNDIAGNOSED_MESSAGE
from evallab.coach.failures import UNEXPLAINED_SUMMARIES
from evallab.coach.localization.intermediates import SHARED_VALUES_PREFIX
from evallab.coach.tasks import find_task
from evallab.coach.verdict import Status
from evallab.coach.worker import DEFAULT_SEED

GENERIC_SUMMARIES = (UNDIAGNOSED_MESSAGE, *UNEXPLAINED_SUMMARIES)


def main(set_names: Sequence[str]) -> None:
    for set_name in set_names:
        path = ROOT / "benchmarks" / "wrong_answers" / f"{set_name}.toml"
        answers = tomllib.loads(path.read_text(encoding="utf-8"))["answers"]
        passed_count = generic_count = 0
        for answer in answers:
            task = find_task(ROOT, answer["task"])
            verdict = judge_bodies(
                task, {answer["gap"]: answer["body"]}, DEFAULT_SEED, locates_fault=True
            )
            summary = verdict.message.partition("\n")[0]
            if verdict.status is Status.PASSED:
                passed_count += 1
            elif summary in GENERIC_SUMMARIES and SHARED_VALUES_PREFIX not in verdict.message:
                generic_count += 1
            print(f"{answer['id']} {answer['gap']}: {answer['cause']}")
            print(textwrap.indent(str(verdict), "    "))
        report_result(f"Wrong answers in {path.name}", len(answers), "")
        report_result("  that pass", passed_count, "", at_most=0)
        report_result("  with a generic message", generic_count, "", at_most=len(answers) / 10)


if __name__ == "__main__":
    main(sys.argv[1:] or ["development", "held_out"])
