"""Task 21, an audit: a hospital's study, quoted to other patients and to another clinic.

Each `report_` function is a colleague's evaluation, and each has a flaw. Leave it as it is, and
write a sound one below it. Any sound method passes.

Run it: python3 lab.py run 21        Lesson: docs/lessons/21-subgroup-analysis.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import (
    AgeBands,
    Clinic,
    Labels,
    Probabilities,
    create_figure,
    draw_legend_below,
    measure_true_recalls,
    print_audit,
    print_wrapped,
    save_output,
    simulate_clinic,
)

import numpy as np
from scipy import stats

type Estimate = tuple[float, float, float]  # the value, and its 95% interval's low and high


def report_recalls(y_true: Labels, y_pred: Labels, age: AgeBands) -> dict[str, Estimate]:
    """Age is not a feature of the model, so the leaflet gives every patient the same recall."""
    flags = y_pred[y_true == 1]
    low, high = stats.binomtest(flags.sum(), len(flags)).proportion_ci(method="wilson")
    return {band: (flags.mean(), low, high) for band in np.unique(age)}


@task(21)
def estimate_recalls(y_true: Labels, y_pred: Labels, age: AgeBands) -> dict[str, Estimate]:
    """Return `{band: (value, low, high)}`: the chance that an ill patient of that age is flagged.

    `age` holds each patient's band, such as "80+". Every band has at least one ill patient, and the
    check uses other bands. `low` and `high` are a 95% confidence interval.
    """
    # Step 1: read report_recalls. What does it assume, and could the data show otherwise?
    # Step 2: estimate the recalls and their intervals without that assumption.
    raise NotImplementedError  # TODO: replace this line with your code


def report_clinic_value(
    y_true: Labels, y_prob: Probabilities, threshold: float, clinic: Clinic
) -> tuple[float, float]:
    """The clinic will use our model and our threshold, so it can expect our results."""
    tp = np.mean((y_prob >= threshold) & (y_true == 1))  # per patient
    fp = np.mean((y_prob >= threshold) & (y_true == 0))
    return float(tp / (tp + fp)), float(tp - fp * threshold / (1 - threshold))


@task(21)
def estimate_clinic_value(
    y_true: Labels, y_prob: Probabilities, threshold: float, clinic: Clinic
) -> tuple[float, float]:
    """Estimate `(precision, net benefit per patient)` at `clinic`, from the hospital's study.

    The clinic flags `y_prob >= threshold` too, and the illness looks the same there. Its yearly
    totals are `clinic.patient_count` and `clinic.positive_count`.
    """
    # Step 1: read report_clinic_value. Which of the study's rates hold at the clinic?
    # Step 2: compute both results from those rates, and from what you know of the clinic.
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    hospital, clinic, threshold = Clinic(1500, 450), Clinic(10_000, 300), 0.2
    for name, site in {"hospital": hospital, "clinic": clinic}.items():
        print_wrapped(
            f"The {name} sees {site.patient_count:,} patients, {site.positive_count} ill."
        )
    y_true, y_prob, age = simulate_clinic(hospital, seed=0)
    y_pred = (y_prob >= threshold).astype(int)
    reported, repaired = report_recalls(y_true, y_pred, age), estimate_recalls(y_true, y_pred, age)

    # The truth: 20 years of the clinic's own patients.
    new_y, new_prob, new_age = simulate_clinic(Clinic(200_000, 6000), seed=1)
    claims = {
        f"Recall, age {band}": (reported[band][0], repaired[band][0], true_recall)
        for band, true_recall in measure_true_recalls(new_y, new_prob >= threshold, new_age).items()
    }
    precisions, net_benefits = zip(
        report_clinic_value(y_true, y_prob, threshold, clinic),
        estimate_clinic_value(y_true, y_prob, threshold, clinic),
        report_clinic_value(new_y, new_prob, threshold, clinic),
        strict=True,
    )
    results = print_audit(claims | {"Clinic precision": precisions, "Net benefit": net_benefits})

    figure, (left, right) = create_figure(2)
    for band, (value, low, high) in repaired.items():
        print_wrapped(f"Repaired interval for age {band}: {low:.3f} to {high:.3f}.")
        left.plot([band, band], [low, high], "-", [band], [value], "o", color="black")
    left.axhline(reported["80+"][0], color="black", linestyle=":", label="reported")
    left.set(title="Repaired recalls", xlabel="Age", ylabel="Recall", xlim=(-0.5, 2.5), ylim=(0, 1))
    left.legend(loc="lower left")
    grid = np.linspace(0.01, 0.4, 40)
    for name, scores in {"the model": y_prob, "flag everyone": np.ones(len(y_prob))}.items():
        curve = [estimate_clinic_value(y_true, scores, t, clinic)[1] for t in grid]
        right.plot(grid, curve, label=name)
    right.axhline(0, color="black", linestyle=":", label="flag no one")
    right.set(title="The clinic's decision curve", xlabel="Threshold", ylabel="Net benefit")
    right.set_ylim(-0.05, 0.03)
    draw_legend_below(right)
    save_output(output / "audit.png", figure)
    save_output(output / "results.json", results)


if __name__ == "__main__":
    run(main)
