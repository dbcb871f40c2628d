"""How often a report warns of a subgroup failure, with no true difference and with one.

Run: python -m benchmarks.subgroups [REPORTS_PER_SETTING]
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.harness import MISSED_TARGETS, report_result
from benchmarks.simulation import build_predictions, simulate_settings
from evallab.evaluation.samples import build_study
from evallab.evaluation.settings import EvaluationSettings
from evallab.evaluation.subgroups import SubgroupStatus, evaluate_subgroups

REPORT_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
SEPARATION = 1.5  # of the classes' normal markers, which gives an AUC of 0.856


@dataclass(frozen=True)
class Setting:
    label: str
    row_count: int
    shares: tuple[float, ...] = (0.3, 0.7)
    prevalences: tuple[float, ...] = (0.3,)  # one for all subgroups, or one each
    group_size: int = 1  # the rows of a group share their outcome, and 70% of the noise
    groups_span_subgroups: bool = False
    model_count: int = 1
    gives_probabilities: bool = True  # the true risks; or else the marker, which ignores prevalence
    # The failures, all in the first subgroup.
    separation: float = SEPARATION
    log_odds_error: float = 0


NULL_SETTINGS = (
    Setting("2 subgroups", 200),
    Setting("2 subgroups", 1000),
    Setting("2 subgroups, prevalence 5%", 2000, prevalences=(0.05,)),
    Setting("2 subgroups, 3 models", 500, model_count=3),
    Setting("6 uneven subgroups", 1000, (0.02, 0.05, 0.08, 0.15, 0.3, 0.4)),
    Setting("12 subgroups", 1000, (1 / 12,) * 12),
    Setting("groups of 10", 600, group_size=10),
    Setting("groups of 5, 4 subgroups", 2000, (0.25,) * 4, group_size=5),
    Setting("groups of 5 that span subgroups", 1000, group_size=5, groups_span_subgroups=True),
    Setting("prevalence 10% and 40%, true risks", 1000, prevalences=(0.1, 0.4)),
    Setting("prevalence 10% and 40%, true risks", 10_000, prevalences=(0.1, 0.4)),
    Setting("prevalence 22% and 34%, true risks", 1000, prevalences=(0.22, 0.34)),
    Setting("prevalence 5% to 60%, true risks", 3000, (0.25,) * 4, (0.05, 0.15, 0.35, 0.6)),
    Setting("prevalence 10% and 40%, groups of 5", 2500, prevalences=(0.1, 0.4), group_size=5),
    Setting(
        "prevalence 10% and 40%, marker", 1000, prevalences=(0.1, 0.4), gives_probabilities=False
    ),
)
FAILURE_SETTINGS = tuple(
    replace(setting, row_count=row_count)
    for setting in (
        Setting("AUC 0.50 against 0.86", 0, separation=0),
        Setting("AUC 0.70 against 0.86", 0, separation=0.75),
        Setting("odds underestimated 2.7 times", 0, log_odds_error=-1),
    )
    for row_count in (300, 1000, 3000)
)


def simulate_report(setting: Setting, rng: np.random.Generator) -> list[bool]:
    """Return, for each subgroup, whether any model fails it."""
    groups = np.arange(setting.row_count) // setting.group_size
    labels = rng.choice(len(setting.shares), setting.row_count, p=setting.shares)
    labels = labels if setting.groups_span_subgroups else labels[groups]
    prevalence = np.resize(setting.prevalences, len(setting.shares))[labels]
    y_true = (rng.random(setting.row_count)[groups] < prevalence).astype(np.int64)
    separation, scores = np.where(labels == 0, setting.separation, SEPARATION), {}
    for index in range(setting.model_count):
        shared, own = rng.normal(size=(2, setting.row_count))
        marker = separation * (y_true - 0.5) + 0.7**0.5 * shared[groups] + 0.3**0.5 * own
        log_odds = logit(prevalence) + SEPARATION * marker + setting.log_odds_error * (labels == 0)
        scores[f"model {index}"] = expit(log_odds) if setting.gives_probabilities else marker
    settings = EvaluationSettings(threshold=0.25, by=("column",))
    predictions = build_predictions(
        y_true, scores, settings, groups if setting.group_size > 1 else None
    )
    predictions = replace(predictions, other_columns=pd.DataFrame({"column": labels}))
    subgroups = evaluate_subgroups(predictions, build_study(predictions, settings))
    return [bool(subgroup.select_tests(SubgroupStatus.FAILED)) for subgroup in subgroups]


def measure_warning_rate(setting: Setting, rng: np.random.Generator) -> float:
    """Return the percentage of reports that warn: of any subgroup, or of the one that is failed."""
    reports = (simulate_report(setting, rng) for _ in range(REPORT_COUNT))
    is_null = setting in NULL_SETTINGS
    return (
        100 * sum(any(failures) if is_null else failures[0] for failures in reports) / REPORT_COUNT
    )


def main() -> None:
    settings = (*NULL_SETTINGS, *FAILURE_SETTINGS)
    for setting, rate in zip(
        settings, simulate_settings(measure_warning_rate, settings), strict=True
    ):
        label = f"{setting.label}, {setting.row_count:,} rows"
        if setting in NULL_SETTINGS:
            report_result(f"warns: {label}", rate, "%", at_most=6)
        else:
            report_result(f"power: {label}", rate, "%")


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
