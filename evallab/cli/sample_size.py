"""`sample-size`: plan a validation study."""

import json
from collections.abc import Sequence
from pathlib import Path

from evallab.cli.parser import create_parser
from evallab.text import format_count, wrap_text
lazy from evallab.evaluation.metrics import get_metrics
lazy from evallab.evaluation.recommendation import MIN_CLASS_COUNT
lazy from evallab.parameters import TargetType
lazy from evallab.stats.intervals import CONFIDENCE_LEVEL
lazy from evallab.stats.sample_size import plan_sample_size


def run_sample_size(lab: Path | None, argv: Sequence[str]) -> int:
    parser = create_parser("sample-size", "Compute the rows that a validation study needs.")
    for flag, metavar, text, is_required in (
        ("--prevalence", "P", "the expected share of positives", True),
        ("--half-width", "W", "half of each interval: 0.05 is plus or minus 0.05", True),
        ("--recall", "R", "the expected recall (sensitivity)", False),
        ("--specificity", "S", "the expected specificity", False),
        ("--roc-auc", "A", "the expected ROC AUC", False),
    ):
        parser.add_argument(flag, metavar=metavar, help=text, type=float, required=is_required)
    parser.add_argument("--json", action="store_true", help="print the row counts as JSON")
    arguments = vars(parser.parse_args(argv))
    prints_json = arguments.pop("json")
    row_counts = plan_sample_size(**arguments)
    row_count = max(row_counts.values())
    if prints_json:
        print(json.dumps({"rows": row_count, "by_metric": row_counts}))
        return 0

    prevalence, metrics = arguments["prevalence"], get_metrics(TargetType.BINARY)
    lines = [
        f"You need {row_count:,} rows, with about "
        f"{format_count(round(row_count * prevalence), 'positive')}, for {CONFIDENCE_LEVEL:.0%} "
        f"confidence intervals of about plus or minus {arguments['half_width']:g}.",
        *(
            f"  {metrics[key].label} of {arguments[key]:g}: {count:,} rows"
            for key, count in row_counts.items()
        ),
        "These are independent test rows, in addition to any that train the model.",
    ]
    if row_count * min(prevalence, 1 - prevalence) < MIN_CLASS_COUNT:
        lines.append(
            f"A recommendation by `evaluate` also needs {MIN_CLASS_COUNT} rows of each class."
        )
    print(wrap_text("\n".join(lines)))
    return 0
