"""Draw the lessons' figures, from the finished scripts in solution/.

python3 docs/lessons/make_figures.py           redraw every figure that a lesson shows
python3 docs/lessons/make_figures.py 3 17      redraw the figures of these lessons
python3 docs/lessons/make_figures.py splits    draw one figure into output/ and print its numbers
"""

import io
import re
import subprocess
import sys
from pathlib import Path

LESSONS_DIRECTORY = Path(__file__).resolve().parent
LAB_DIRECTORY = LESSONS_DIRECTORY.parents[1]
sys.path[:0] = [str(LAB_DIRECTORY / "solution"), str(LAB_DIRECTORY)]

# ruff: noqa: E402
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image
from scipy.stats import binom
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict, train_test_split

from calibration_evaluator import brier_score
from calibration_methods import calibrate
from data_loader import load_patients, split_data
from evallab.coach.case.hospital import draw_hospital
from evallab.coach.case.identity import DEMONSTRATION_CASE_ID
from evallab.coach.case.patients import simulate_new_patients
from evallab.coach.case.rendering import render_case
from evallab.coach.case.scoring import MAX_EXCESS_COST
from evallab.coach.tasks import find_task
from evallab.learner import (
    COLORS,
    GREY,
    create_figure,
    draw_thresholds,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)
from evallab.stats.design import INDEPENDENT, linearize_mean
from evallab.stats.paired import compare_losses
from evallab.stats.ranking import rank
from metric_selector import GOALS, choose_threshold
from statistical_comparison import agreement_table

X, y = load_patients()
X_train, X_test, y_train, y_test = split_data(X, y)


def draw_overfitting() -> Figure:
    forest = make_model("forest").fit(X_train, y_train)
    train_accuracy, test_accuracy = forest.score(X_train, y_train), forest.score(X_test, y_test)
    print_wrapped(
        f"A random forest is right about {train_accuracy:.1%} of the patients "
        "that it was trained on."
    )
    print_wrapped(f"It is right about {test_accuracy:.1%} of new patients.")
    positive_counts = [
        train_test_split(y, test_size=0.3, random_state=seed)[1].sum() for seed in range(200)
    ]
    print_wrapped(
        f"200 splits without stratifying put from {min(positive_counts)} "
        f"to {max(positive_counts)} ill in the test set."
    )
    figure, (left, right) = create_figure(2)
    bars = left.bar(
        ["training rows", "test rows"], [100 * (1 - train_accuracy), 100 * (1 - test_accuracy)], 0.5
    )
    left.bar_label(bars, fmt="%.1f%%")
    left.set(ylabel="Patients that the forest gets wrong (%)", title="One model, two scores")
    right.hist(
        positive_counts,
        list(np.arange(min(positive_counts) - 0.5, max(positive_counts) + 2, 2)),
        label="not stratified",
    )
    right.axvline(y_test.sum(), color=COLORS[1], linewidth=3, label="stratified")
    right.set(xlabel="Ill patients in the test set", ylabel="Splits", title="200 seeds")
    right.legend()
    return figure


def draw_threshold_tradeoff() -> Figure:
    model = make_model("naive_bayes")
    y_prob = cross_val_predict(model, X_train, y_train, method="predict_proba")[:, 1]
    use_cases = ("screening", "balanced", "confirmatory")
    thresholds = {
        case: choose_threshold(y_train, y_prob, case, GOALS.get(case, 0)) for case in use_cases
    }
    figure, (ax,) = create_figure(width=6.4)
    draw_thresholds(ax, rank(y_train, y_prob), thresholds, "Naive Bayes, out of fold")
    return figure


def draw_scaled_probabilities() -> Figure:
    y_prob = make_model("logistic").fit(X_train, y_train).predict_proba(X_test)[:, 1]
    models = {"the model": y_prob, "probabilities / 10": y_prob / 10}
    rows = [[name, roc_auc_score(y_test, p), brier_score(y_test, p)] for name, p in models.items()]
    print_table(["", "ROC AUC", "Brier score"], rows)
    figure, axes = create_figure(2)
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(y_test))
    for ax, (name, p) in zip(axes, models.items(), strict=True):
        for outcome in (0, 1):
            ax.plot(p[y_test == outcome], outcome + jitter[y_test == outcome], ".", alpha=0.6)
        ax.set_yticks([0, 1], ["healthy", "ill"])
        ax.set(xlabel="Predicted probability", xlim=(-0.02, 1.02), title=name.capitalize())
    return figure


def draw_split_variability() -> Figure:
    tests = []
    for seed in (42, *range(40)):
        X_fit, X_held_out, y_fit, y_held_out = split_data(X, y, seed=seed)
        before = make_model("logistic").fit(X_fit, y_fit).predict_proba(X_held_out)[:, 1]
        after = calibrate(make_model("logistic"), X_fit, y_fit).predict_proba(X_held_out)[:, 1]
        losses = (linearize_mean((p - y_held_out) ** 2, INDEPENDENT) for p in (before, after))
        tests.append(compare_losses(*losses, INDEPENDENT))
    default_gain, *gains = (test.estimate.value for test in tests)
    print_wrapped(
        f"On the lab's split, Platt scaling lowers the Brier score by {default_gain:.3f}."
    )
    print_wrapped(f"On {len(gains)} other splits it lowers it by {np.mean(gains):.3f} on average.")
    significant_count = sum(test.p < 0.05 and test.estimate.value > 0 for test in tests[1:])
    print_wrapped(
        f"It helps on {sum(gain > 0 for gain in gains)}, and with p < 0.05 on {significant_count}."
    )
    figure, (ax,) = create_figure(width=7.2)
    for index, test in enumerate(sorted(tests, key=lambda test: test.estimate.value)):
        color, label = (COLORS[1], "the lab's split") if test is tests[0] else (COLORS[0], None)
        ax.vlines(index, test.estimate.low, test.estimate.high, color=color)
        ax.plot(index, test.estimate.value, "s" if label else "o", color=color, label=label)
    ax.axhline(0, color=GREY, linewidth=1)
    ax.set(xlabel="Splits, in order of gain", xticks=[], ylabel="Fall in the Brier score")
    ax.set_title("The gain from Platt scaling, with 95% confidence intervals")
    ax.legend(loc="upper left")
    return figure


def draw_mcnemar_null() -> Figure:
    a = make_model("logistic").fit(X_train, y_train).predict(X_test)
    b = calibrate(make_model("logistic"), X_train, y_train).predict(X_test)
    c = calibrate(make_model("boosting"), X_train, y_train).predict(X_test)
    models = {"A: logistic": a, "B: logistic, calibrated": b, "C: boosting, calibrated": c}
    print_table(["", "accuracy"], [[name, np.mean(p == y_test)] for name, p in models.items()])
    figure, axes = create_figure(2)
    for ax, first, second, predictions in zip(axes, "AB", "BC", ((a, b), (b, c)), strict=True):
        (_, only_first), (only_second, _) = agreement_table(y_test, *predictions)
        title = f"Only {first} right: {only_first}. Only {second} right: {only_second}."
        print_wrapped(title)
        counts = np.arange(only_first + only_second + 1)
        ax.bar(counts, binom.pmf(counts, only_first + only_second, 0.5), label="fair coins")
        ax.axvline(only_first, color=COLORS[1], linewidth=2, label="what happened")
        ax.set(xlabel=f"Disagreements won by {first}", ylabel="Probability", title=title)
        ax.set_ylim(0, 0.17)
        ax.legend(loc="upper right")
    return figure


def draw_demonstration_case() -> Figure:
    hospital = draw_hospital(DEMONSTRATION_CASE_ID)
    table = io.BytesIO(render_case(DEMONSTRATION_CASE_ID)["training.csv"])
    by_month = pd.read_csv(table, parse_dates=["date"]).resample("MS", on="date")["albumin"].mean()
    risks = np.array([patient.risk for patient in simulate_new_patients(hospital)])
    thresholds = np.linspace(0, 0.6, 121)
    costs = [
        np.where(risks >= threshold, 1 - risks, hospital.cost_ratio * risks).mean()
        for threshold in thresholds
    ]
    print_table(
        ["threshold", "cost per patient"],
        [[f"{thresholds[index]:.1f}", costs[index]] for index in (0, 20, 100)],
    )
    figure, (left, right) = create_figure(2)
    left.plot(thresholds, costs, label="with the true risks")
    limit = (1 + MAX_EXCESS_COST) * min(costs)
    left.axhline(limit, color=COLORS[1], linestyle="--", label="most that passes")
    left.set(xlabel="Threshold", ylabel="Cost per patient", ylim=(0, None))
    left.set_title(f"A false negative costs {hospital.cost_ratio}")
    left.legend(loc="lower right")
    right.plot(np.arange(1, 25), by_month.iloc[:24], marker="o")
    right.set(xlabel="Month of the training table", ylabel="Mean albumin (g/L)")
    right.set_title("One column, by month")
    return figure


FIGURE_BUILDERS = {
    "demonstration": draw_demonstration_case,
    "memory": draw_overfitting,
    "tradeoff": draw_threshold_tradeoff,
    "ranking": draw_scaled_probabilities,
    "splits": draw_split_variability,
    "coins": draw_mcnemar_null,
}


def redraw_figures(lesson_numbers: list[int]) -> None:
    """Make each figures/NN-FILE.png, from FIGURE_BUILDERS or from Task NN's FILE.png.

    An empty `lesson_numbers` selects every lesson.
    """
    pages = "".join(page.read_text(encoding="utf-8") for page in LESSONS_DIRECTORY.glob("*.md"))
    executed_scripts = set()
    (LESSONS_DIRECTORY / "figures").mkdir(exist_ok=True)
    for number, name in sorted(set(re.findall(r"\(figures/(\d\d)-([\w-]+)\.png\)", pages))):
        if lesson_numbers and int(number) not in lesson_numbers:
            continue
        task = find_task(LAB_DIRECTORY, int(number))
        source = (
            LAB_DIRECTORY / "output" / (task.path.stem if task.is_elective else "") / f"{name}.png"
        )
        if name in FIGURE_BUILDERS:
            save_output(source, FIGURE_BUILDERS[name]())
        elif task.solution not in executed_scripts:
            subprocess.run([sys.executable, task.solution], cwd=LAB_DIRECTORY, check=True)
            executed_scripts.add(task.solution)
        # A palette makes the file several times smaller.
        with Image.open(source) as image:
            quantized = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        quantized.save(LESSONS_DIRECTORY / "figures" / f"{number}-{name}.png", optimize=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case numbers if all(number.isdecimal() for number in numbers):
            redraw_figures([int(number) for number in numbers])
        case [name] if name in FIGURE_BUILDERS:
            save_output(LAB_DIRECTORY / "output" / f"{name}.png", FIGURE_BUILDERS[name]())
        case _:
            sys.exit(
                f"Pass one of {', '.join(FIGURE_BUILDERS)}, lesson numbers, or nothing for all."
            )
