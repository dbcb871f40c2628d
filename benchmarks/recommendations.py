"""Simulate how often the recommendation is wrong, and how often it finds a clear lead.

Run `python -m benchmarks.recommendations [RUNS]`. It prints a table of docs/intervals.md.

Each run offers two candidates at a stated cost ratio. True net benefits are exact. The true
standard error of a lead comes from one large sample.
"""

import itertools
import math
import sys
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, logit, ndtr

from benchmarks.harness import MISSED_TARGETS, report_result
from benchmarks.population import Setting, draw_sample
from benchmarks.simulation import build_predictions, simulate_settings
from evallab.arrays import Floats, Labels
from evallab.evaluation.measurements import measure_predictions
from evallab.evaluation.recommendation import recommend_model
from evallab.evaluation.settings import EvaluationSettings

RUNS_PER_SETTING = 100
LARGE_SAMPLE_SIZE = 100_000
CLEAR_LEAD = 3  # standard errors
RESTATED_SAMPLE_PREVALENCE = 0.5


@dataclass(frozen=True)
class Candidate:
    """Its log odds are logit(prevalence) + `offset` + `scale` * the log likelihood ratio."""

    auc: float
    offset: float = 0
    scale: float = 1

    @property
    def separation(self) -> float:
        return Setting(0, 0.5, self.auc, calibrated=True).separation

    @property
    def slope(self) -> float:
        return self.scale * (self.separation or 1)


CALIBRATED = Candidate(0.78)
SCENARIOS = {
    "calibrated": (Candidate(0.85), CALIBRATED),
    "equal": (CALIBRATED, CALIBRATED),
    "too low": (Candidate(0.85, offset=-1.5), CALIBRATED),
    "too high": (Candidate(0.85, offset=1.5), CALIBRATED),
    "too extreme": (Candidate(0.85, scale=2.5), CALIBRATED),
    "too moderate": (Candidate(0.85, scale=0.4), CALIBRATED),
    "both too low": (Candidate(0.85, offset=-2), Candidate(0.78, offset=-2)),
    "noise": (Candidate(0.5), Candidate(0.5, scale=2)),
}


@dataclass(frozen=True)
class CostSetting:
    scenario: str
    row_count: int
    prevalence: float
    cost_ratio: float
    is_restated: bool  # the sample is half positive, and `prevalence` is a parameter

    def __str__(self) -> str:
        restated = " restated" if self.is_restated else ""
        return f"{self.prevalence:.0%}{restated}, {self.cost_ratio}:1"


POPULATIONS = ((0.05, False), (0.2, False), (0.5, False), (0.05, True))
# With a shifted model, no candidate has a clear lead on 1,500 rows.
SIZED_SCENARIOS = [*((name, 1500) for name in SCENARIOS), ("too low", 6000), ("too high", 6000)]
SETTINGS = [
    CostSetting(scenario, row_count, prevalence, cost_ratio, is_restated)
    for (scenario, row_count), (prevalence, is_restated), cost_ratio in itertools.product(
        SIZED_SCENARIOS, POPULATIONS, (1, 4, 20)
    )
]


def draw_scores(setting: CostSetting, rng: np.random.Generator) -> tuple[Labels, dict[str, Floats]]:
    prevalence = RESTATED_SAMPLE_PREVALENCE if setting.is_restated else setting.prevalence
    y_true, *noise = draw_sample(Setting(setting.row_count, prevalence, 0.5, calibrated=True), rng)
    scores = {}
    for name, model, each in zip("ab", SCENARIOS[setting.scenario], noise, strict=True):
        evidence = model.slope * (each + (y_true - 0.5) * model.separation)
        scores[name] = expit(logit(setting.prevalence) + model.offset + evidence)
    return y_true, scores


def compute_true_net_benefits(setting: CostSetting) -> dict[str, float]:
    prevalence, odds = setting.prevalence, 1 / setting.cost_ratio
    rates = {"everyone": (1.0, 1.0), "no one": (0.0, 0.0)}
    for name, model in zip("ab", SCENARIOS[setting.scenario], strict=True):
        cutoff = (math.log(odds) - logit(prevalence) - model.offset) / model.slope
        rates[name] = ndtr(model.separation / 2 - cutoff), ndtr(-model.separation / 2 - cutoff)
    return {
        name: prevalence * recall - (1 - prevalence) * odds * false_positive_rate
        for name, (recall, false_positive_rate) in rates.items()
    }


def find_clear_leader(setting: CostSetting, rng: np.random.Generator) -> str | None:
    """Return the candidate that leads every alternative by CLEAR_LEAD standard errors, if any."""
    true_values = compute_true_net_benefits(setting)
    leader = max(true_values, key=lambda name: true_values[name])
    y_true, scores = draw_scores(replace(setting, row_count=LARGE_SAMPLE_SIZE), rng)
    if leader not in scores:
        return None
    flags = {
        name: 1.0 * (y_prob >= 1 / (1 + setting.cost_ratio)) for name, y_prob in scores.items()
    }
    flags |= {"everyone": np.ones(len(y_true)), "no one": np.zeros(len(y_true))}
    values = np.where(y_true, 1, -1 / setting.cost_ratio)
    for name in flags.keys() - {leader}:
        differences = (flags[leader] - flags[name]) * values
        variance = float(differences.var())
        if setting.is_restated:
            variance = sum(
                share**2 * float(differences[y_true == label].var()) / RESTATED_SAMPLE_PREVALENCE
                for label, share in enumerate((1 - setting.prevalence, setting.prevalence))
            )
        standard_error = math.sqrt(variance / setting.row_count)
        if not 0 < CLEAR_LEAD * standard_error <= true_values[leader] - true_values[name]:
            return None
    return leader


def simulate_setting(
    setting: CostSetting, rng: np.random.Generator, run_count: int
) -> tuple[float, float]:
    """Return the rate of wrong recommendations, and that of finding a clear leader or NaN."""
    true_values, leader = compute_true_net_benefits(setting), find_clear_leader(setting, rng)
    prevalence = setting.prevalence if setting.is_restated else None
    settings = EvaluationSettings(prevalence=prevalence, cost_ratio=setting.cost_ratio)
    names = []
    for _ in range(run_count):
        predictions = build_predictions(*draw_scores(setting, rng), settings)
        names.append(recommend_model(measure_predictions(predictions, settings)).model)
    best = max(true_values.values())
    wrong_count = sum(name is not None and true_values[name] < best for name in names)
    return wrong_count / run_count, names.count(leader) / run_count if leader else math.nan


def main() -> None:
    run_count = int(sys.argv[1]) if len(sys.argv) > 1 else RUNS_PER_SETTING
    simulate = partial(simulate_setting, run_count=run_count)
    wrong, found = np.array(simulate_settings(simulate, SETTINGS)).T
    print("| Scenario, rows | Wrong | Worst | Clear leads | Found | Worst | Worst setting |")
    print("|---" * 7 + "|")
    for scenario, row_count in SIZED_SCENARIOS:
        mask = np.array(
            [(each.scenario, each.row_count) == (scenario, row_count) for each in SETTINGS]
        )
        clear = np.flatnonzero(mask & ~np.isnan(found))
        power = "| | |"
        if len(clear):
            worst = clear[found[clear].argmin()]
            power = f"{found[clear].mean():.1%} | {found[worst]:.0%} | {SETTINGS[worst]} |"
        errors = f"{wrong[mask].mean():.1%} | {wrong[mask].max():.0%}"
        print(f"| {scenario}, {row_count:,} | {errors} | {len(clear)} | {power}")
    print()
    report_result("Wrong recommendations, worst setting", 100 * float(wrong.max()), "%", at_most=5)
    report_result("Clear leads found, all runs", 100 * float(np.nanmean(found)), "%", at_least=75)
    report_result(
        "Clear leads found, worst setting", 100 * float(np.nanmin(found)), "%", at_least=75
    )


if __name__ == "__main__":
    main()
    sys.exit(bool(MISSED_TARGETS))
