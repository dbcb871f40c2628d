"""`check [N ...] [--json]`."""

import json
from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser, require_lab
from evallab.coach.checking import iter_verdicts
from evallab.coach.tasks import find_task
from evallab.coach.verdict import Status, Verdict
lazy from evallab.coach.status import list_active_tasks


def run_check(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("check", "Check your tasks. The exit status is 0 only if all pass.")
    parser.add_argument(
        "numbers",
        metavar="N",
        type=int,
        nargs="*",
        help="default: the graded tasks, and any other that you have started",
    )
    parser.add_argument("--json", action="store_true", help="print only JSON")
    arguments = parser.parse_args(argv)
    lab = require_lab(lab)
    tasks = [find_task(lab, number) for number in dict.fromkeys(arguments.numbers)]
    verdicts = []
    for verdict in iter_verdicts(tasks or list_active_tasks(lab), fresh=True):
        verdicts.append(verdict)
        if not arguments.json:
            print(verdict, flush=True)
    if arguments.json:
        print(json.dumps({"tasks": [_serialize_verdict(verdict) for verdict in verdicts]}))
    return 0 if all(verdict.status == Status.PASSED for verdict in verdicts) else 1


def _serialize_verdict(verdict: Verdict) -> dict[str, object]:
    message = f"{verdict.location or ''}\n{verdict.message}".strip()
    return {"task": verdict.task, "status": verdict.status, "message": message}
