"""Task 12: compare models over shared folds, without finding differences that are not there.

The paired t-test assumes that the differences are independent and roughly normal. Folds share
training rows, so theirs are not independent. A simulation shows what that costs.

Run it: python3 lab.py run 12        Lesson: docs/lessons/12-paired-t-test.md
"""

from itertools import combinations
from pathlib import Path

from evallab import run, task
from evallab.learner import (
    Floats,
    GREY,
    create_figure,
    draw_legend_below,
    format_p_value,
    make_model,
    print_table,
    print_wrapped,
    save_output,
)

import numpy as np
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

STUDY_COUNT = 300


@task(12)
def plain_t_p_value(scores_a: Floats, scores_b: Floats) -> float:
    """Return the two-sided p of the paired t-test. Each model has one score per fold, in order."""
    # Step 1: run SciPy's t-test for paired samples, and return its p-value alone.
    return float(stats.ttest_rel(scores_a, scores_b).pvalue)


@task(12)
def corrected_t_p_value(scores_a: Floats, scores_b: Floats, n_train: int, n_test: int) -> float:
    """Return the two-sided p of Nadeau and Bengio's corrected t-test.

    Each fold fits on `n_train` rows and scores `n_test`. For n differences, not all the same,

    t = their mean / sqrt(their variance * (1 / n + n_test / n_train))
    """
    # Step 1: find the difference in each fold, and the number of differences.
    differences = scores_a - scores_b
    n = len(differences)
    # Step 2: compute t by the formula above, with the sample variance (which divides by n - 1).
    t = np.mean(differences) / np.sqrt(np.var(differences, ddof=1) * (1 / n + n_test / n_train))
    # Step 3: return the probability of a t this far from 0, in either direction, under the t
    #         distribution with n - 1 degrees of freedom.
    return float(2 * stats.t.sf(abs(t), n - 1))


@task(12)
def holm_adjust(p_values: Floats) -> Floats:
    """Return the p-values adjusted for their number by Holm's method, in their original order.

    >>> holm_adjust(np.array([0.04, 0.01, 0.03]))
    array([0.06, 0.03, 0.06])
    """
    # Step 1: find the order that sorts the m values, smallest first.
    order = np.argsort(p_values)
    # Step 2: multiply the smallest by m, the next by m - 1, and so on down to 1.
    scaled = p_values[order] * np.arange(len(p_values), 0, -1)
    # Step 3: make sure that no value is below an earlier one, and that none is above 1.
    capped = np.minimum(np.maximum.accumulate(scaled), 1)
    # Step 4: return them in the original order.
    return capped[np.argsort(order)]


def simulate_study(ill: int, repeats: int, k: int, rng: np.random.Generator) -> Floats:
    """Return the fold accuracies of two equally good models, on 200 new patients.

    Each model reads one of two equally useful blood tests, and cuts halfway between the means of
    the healthy and the ill, so it weights the classes equally. NumPy fits all the folds at once.
    """
    folds = []
    for patients, level in ((200 - ill, 0), (ill, 1)):
        tests = rng.normal(level, 1, (2, patients))
        shuffles = rng.random((repeats, patients)).argsort()
        folds.append(tests[:, shuffles].reshape(2, repeats, k, -1))  # model, repeat, fold, patient
    middles = sum(rows.mean(axis=3, keepdims=True) for rows in folds) / 2
    cuts = (np.sum(middles, axis=2, keepdims=True) - middles) / (k - 1)  # from the other folds
    right = np.concatenate([folds[0] < cuts, folds[1] >= cuts], axis=3)
    return np.reshape(right.mean(axis=3), (2, -1))


def estimate_error_rates(ill: int, repeats: int, k: int) -> dict[str, float]:
    """Return the fraction of studies in which each test finds a difference, at p < 0.05."""
    rng = np.random.default_rng(42)
    studies = [simulate_study(ill, repeats, k, rng) for _ in range(STUDY_COUNT)]
    plain = [plain_t_p_value(a, b) for a, b in studies]
    corrected = [corrected_t_p_value(a, b, 200 - 200 // k, 200 // k) for a, b in studies]
    return {"plain": np.less(plain, 0.05).mean(), "corrected": np.less(corrected, 0.05).mean()}


def main(output: Path) -> None:
    designs = {"1 x 5": (1, 5), "10 x 5": (10, 5), "5 x 2": (5, 2)}
    error_rates = {
        f"{ill / 200:.0%} ill": {
            name: estimate_error_rates(ill, *designs[name]) for name in designs
        }
        for ill in (100, 10)
    }
    print_wrapped(
        f"Two equally good models, compared by accuracy in {STUDY_COUNT} studies of 200 patients."
    )
    print_wrapped("A valid test makes a Type I error, p < 0.05, in at most 5% of them. These made:")
    print_table(
        ["", "repeats x folds", "plain t", "corrected t"],
        [
            [prevalence, design, f"{rates['plain']:.1%}", f"{rates['corrected']:.1%}"]
            for prevalence in error_rates
            for design, rates in error_rates[prevalence].items()
        ],
    )

    X, y = make_classification(1000, 10, n_informative=5, weights=[0.7], random_state=42)
    folds = list(RepeatedStratifiedKFold(n_splits=2, n_repeats=5, random_state=42).split(X, y))
    models = {name: make_model(name) for name in ("logistic", "naive_bayes")}
    models["tree"] = DecisionTreeClassifier(random_state=42)
    scores = {name: cross_val_score(model, X, y, cv=folds) for name, model in models.items()}
    pairs = {f"{a} - {b}": (scores[a], scores[b]) for a, b in combinations(scores, 2)}
    corrected = [corrected_t_p_value(a, b, *map(len, folds[0])) for a, b in pairs.values()]
    columns: dict[str, list[float]] = {
        "accuracy gap": [np.mean(a - b) for a, b in pairs.values()],
        "plain t": [plain_t_p_value(a, b) for a, b in pairs.values()],
        "corrected t": corrected,
        "then Holm": list(holm_adjust(np.array(corrected))),
    }
    print_wrapped(f"Three models on {len(y):,} synthetic patients, over the same 5 x 2 folds.")
    rows = zip(pairs, *columns.values(), strict=True)
    print_table(
        ["", "difference", "plain t", "corrected t", "then Holm"],
        [[pair, difference, *map(format_p_value, ps)] for pair, difference, *ps in rows],
    )

    figure, panels = create_figure(2)
    for ax, (prevalence, rates) in zip(panels, error_rates.items(), strict=True):
        for test, shift, hatch in (("plain", -0.2, "//"), ("corrected", 0.2, "")):
            heights = [100 * rates[design][test] for design in designs]
            ax.bar(np.arange(3) + shift, heights, 0.4, hatch=hatch, label=f"{test} t-test")
        ax.axhline(5, color=GREY, linestyle=":", label="the nominal 5%")
        ax.set_xticks(range(3), designs)
        ax.set(
            xlabel="Repeats x folds", ylabel="Type I errors (%)", title=prevalence, ylim=(0, 100)
        )
        draw_legend_below(ax)
    save_output(output / "false_alarms.png", figure)
    save_output(
        output / "results.json", {"false alarms": error_rates, "pairs": list(pairs), **columns}
    )


if __name__ == "__main__":
    run(main)
