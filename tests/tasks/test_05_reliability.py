"""Task 5's check."""

import re
import sys
from functools import partial
from itertools import permutations
from types import SimpleNamespace

import numpy as np
from matplotlib.figure import Figure

from calibration_evaluator import reliability_curve
from evallab.coach.checks import Mistake, Symptom, assert_no_symptoms, compare
from evallab.coach.values import is_close

TITLE = "Reliability diagram"
SCRIPT = "calibration_evaluator.py"
HINTS = (
    "Put patients with similar probabilities together. In each bin, compare the average "
    "probability that they were given with the fraction who were ill. A well-calibrated model "
    "has the two equal: the diagonal.",
    "(y_prob * n_bins).astype(int) numbers the bins, and np.minimum caps the numbers. np.unique "
    "lists those in use. y_prob[bins == 3] is the probabilities in bin 3. To draw a line: "
    "ax.plot(xs, ys).",
    "bins = np.minimum((y_prob * n_bins).astype(int), ...)\n"
    "for number in np.unique(bins):\n"
    "    inside = bins == number\n"
    "    # add y_prob[inside].mean(), y_true[inside].mean() and inside.sum() to three lists\n"
    "return np.array(...), np.array(...), np.array(...)\n\n"
    "ax.plot([0, 1], [0, 1])\n"
    "ax.plot(..., ..., marker='o', label=label)    # then ax.set_xlabel and ax.set_ylabel",
)


def compute_curve(y, p, n_bins=10, *, assign_bins, empty_bin=None):
    """Return the curve for bins given by `assign_bins(p, n_bins)`. Bin -1 is dropped."""
    bins = assign_bins(p, n_bins)
    rows = [
        (p[bins == b].mean(), y[bins == b].mean(), np.sum(bins == b)) if b in bins else empty_bin
        for b in range(n_bins + 1 if n_bins in bins else n_bins)
    ]
    return [list(column) for column in zip(*filter(None, rows), strict=True)]


def assign_uniform_bins(p, n):
    return np.minimum(np.floor(p * n), n - 1)


def compute_bin_centres(y, p, n_bins=10):
    return (
        (np.unique(assign_uniform_bins(p, n_bins)) + 0.5) / n_bins,
        *reliability_curve(y, p, n_bins)[1:],
    )


def make_quantile_binner(side):
    return lambda p, n: np.searchsorted(np.quantile(p, np.arange(1, n) / n), p, side)


CURVE_MISTAKES = [
    Mistake(
        "curve arrays swapped",
        "The first two arrays are swapped. The order here is mean_predicted, then observed_rate; "
        "scikit-learn's calibration_curve returns them the other way round.",
        lambda *case: [reliability_curve(*case)[index] for index in (1, 0, 2)],
    ),
    Mistake(
        "bin centres",
        "These are the bin centres. Use the mean of the risks that fall in each bin.",
        compute_bin_centres,
    ),
    *(
        Mistake(
            "quantile bins",
            "These are quantile bins, with equal numbers of patients. Use bins of equal width.",
            partial(compute_curve, assign_bins=make_quantile_binner(side)),
        )
        for side in ("left", "right")
    ),
    *(
        Mistake(
            "empty bins kept",
            "Empty bins are kept. With no patients there is no rate to draw, so leave them out.",
            partial(
                compute_curve,
                assign_bins=assign_uniform_bins,
                empty_bin=(fill_value, fill_value, 0),
            ),
        )
        for fill_value in (np.nan, 0)
    ),
    Mistake(
        "p = 1 dropped",
        "A patient with a probability of exactly 1 is dropped. That belongs in the last bin.",
        partial(
            compute_curve, assign_bins=lambda p, n: np.where(p == 1, -1, assign_uniform_bins(p, n))
        ),
    ),
    Mistake(
        "p = 0 dropped",
        "A patient with a probability of exactly 0 is dropped. That belongs in the first bin.",
        partial(
            compute_curve, assign_bins=lambda p, n: np.where(p == 0, -1, assign_uniform_bins(p, n))
        ),
    ),
    Mistake(
        "p = 1 in an extra bin",
        "A probability of exactly 1 gets a bin of its own. It belongs in the last bin, n_bins - 1.",
        partial(compute_curve, assign_bins=lambda p, n: np.floor(p * n)),
    ),
    Mistake(
        "rounded to the nearest bin",
        "y_prob * n_bins is rounded to the nearest whole number, which moves every bin edge. Round "
        "it down.",
        partial(compute_curve, assign_bins=lambda p, n: np.minimum(np.round(p * n), n - 1)),
    ),
    Mistake(
        "n_bins ignored",
        "n_bins is ignored: there are always ten bins.",
        lambda y, p, n_bins=10: reliability_curve(y, p),
    ),
]
compute_lower_bin_curve = partial(compute_curve, assign_bins=lambda p, n: np.ceil(p * n) - 1)
EDGE_MISTAKES = [
    Mistake(
        "bin edges disagree",
        "A probability on a bin edge is in one bin for your means, and in the other for your "
        "counts. calibration_curve and np.histogram differ there: take all three from one set of "
        "bins.",
        lambda *case, means=means, counts=counts: [*means(*case)[:2], counts(*case)[2]],
    )
    for means, counts in permutations([reliability_curve, compute_lower_bin_curve])
]


def has_other_bins(trial):
    return not (
        is_close(trial.actual[2], trial.expected[2]) or is_close(trial.actual[0], trial.expected[0])
    )


def has_expected_bins_in_other_order(trial):
    return is_close(np.sort(trial.actual[0]), trial.expected[0])


CURVE_SYMPTOMS = [
    Symptom(
        "wrong order",
        "Your bins are in the wrong order. The one with the lowest probabilities comes first.",
        lambda trials: (
            any(map(has_other_bins, trials)) and all(map(has_expected_bins_in_other_order, trials))
        ),
    ),
    Symptom(
        "patients left out",
        "Some patients are in none of the bins that you return: your counts add up to too few.",
        lambda trials: any(
            has_other_bins(t) and sum(t.actual[2]) < sum(t.expected[2]) for t in trials
        ),
    ),
    Symptom(
        "other bins",
        "Your patients are grouped differently: your bins are not the n_bins intervals of equal "
        "width from 0 to 1.",
        lambda trials: any(
            has_other_bins(t)
            and sum(t.actual[2]) == sum(t.expected[2])
            and not has_expected_bins_in_other_order(t)
            for t in trials
        ),
    ),
]


def make_case(y_true, y_prob, **n_bins):
    return {"y_true": np.array(y_true), "y_prob": np.array(y_prob), **n_bins}


def check_reliability_curve(gap, rng):
    tied_probabilities = np.append(rng.choice(rng.random(150), 300), [0.0, 1.0])
    cases = [
        make_case([0, 0, 1, 1, 0], [0.1, 0.2, 0.6, 0.7, 0.95], n_bins=2),
        make_case([0, 1, 1, 1], [0.25, 0.85, 0.87, 1.0]),  # a set of bins 2, 8 and 9 yields 8 first
        make_case([0, 0, 1, 0], [0.0, 0.1, 0.8, 1.0], n_bins=2),
        *(make_case(rng.integers(2, size=30), 0.7 * rng.random(30), n_bins=n) for n in (1, 7)),
        make_case(rng.integers(2, size=302), tied_probabilities, n_bins=15),
    ]
    parts = ("mean_predicted", "observed_rate", "counts")
    compare(gap, reliability_curve, cases, CURVE_MISTAKES, symptoms=CURVE_SYMPTOMS, parts=parts)
    edge_case = make_case([0, 1, 1], [0.25, 0.5, 0.75], n_bins=2)
    lower_bin = Mistake("", "", compute_lower_bin_curve)
    compare(gap, reliability_curve, [edge_case], EDGE_MISTAKES, also=[lower_bin], parts=parts)


DRAWING_SYMPTOMS = [
    Symptom(
        "draws on plt",
        "This draws on plt, which is another figure, and not on ax. Use ax.plot, ax.set_xlabel and "
        "ax.set_ylabel.",
        lambda observed: (
            observed.on_pyplot
            and not (
                observed.has_curve and observed.has_diagonal and observed.xlabel and observed.ylabel
            )
        ),
    ),
    Symptom(
        "axes swapped",
        "The axes are swapped. Predicted risk goes on x, and the observed rate on y.",
        lambda observed: observed.has_transposed_curve and not observed.has_curve,
    ),
    Symptom(
        "no curve",
        "There is no curve through the points (mean_predicted, observed_rate) on ax.",
        lambda observed: not observed.has_curve,
    ),
    Symptom(
        "no diagonal",
        "There is no diagonal from (0, 0) to (1, 1) to compare the curve to. ax.plot takes a "
        "list of x values, then a list of y values.",
        lambda observed: not observed.has_diagonal,
    ),
    Symptom(
        "curve not labelled",
        "The curve does not carry its name, so a legend cannot show it. Pass label to the call "
        "that draws the curve.",
        lambda observed: not observed.has_label,
    ),
    Symptom(
        "axes not labelled",
        "Each axis needs a label: use ax.set_xlabel and ax.set_ylabel.",
        lambda observed: not (observed.xlabel and observed.ylabel),
    ),
    Symptom(
        "ROC axis labels",
        "Those are the axis labels of a ROC curve. Here x is the mean predicted probability, and y "
        "the observed fraction who are ill.",
        lambda observed: re.search(
            r"(false|true).positive.rate|\b[ft]pr\b", f"{observed.xlabel} {observed.ylabel}"
        ),
        has_many_causes=False,
    ),
    Symptom(
        "axis labels swapped",
        "The axis labels are swapped: x, which says {observed.xlabel!r}, shows the predicted risk.",
        lambda observed: (
            "observed" in observed.xlabel
            and "predict" not in observed.xlabel
            and "predict" in observed.ylabel
        ),
        has_many_causes=False,
    ),
]


def read_line(line):
    """Return a line's points. For one from ax.axline, return its points at x = 0 and x = 1."""
    if not hasattr(line, "get_slope"):
        return line.get_xydata()
    (x, y), other = line.get_xy1(), line.get_xy2()
    slope = line.get_slope() if other is None else np.divide(other[1] - y, other[0] - x)
    return np.array([[0, y - slope * x], [1, y + slope * (1 - x)]])


def read_bars(bars, anchor):
    """Return the top of each bar, at the fraction `anchor` of its width."""
    return [(bar.get_x() + anchor * bar.get_width(), bar.get_height()) for bar in bars]


def probe_drawing(gap, mean_predicted, observed_rate, label):
    ax = Figure().add_axes((0, 0, 1, 1))
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")  # a figure made on import is no mistake
    gap(ax=ax, mean_predicted=mean_predicted, observed_rate=observed_rate, label=label)
    pyplot = sys.modules.get("matplotlib.pyplot")
    return SimpleNamespace(
        on_pyplot=bool(pyplot and pyplot.get_fignums()),
        point_sets=[line.get_xydata() for line in ax.lines]
        + [collection.get_offsets() for collection in ax.collections]
        + [read_bars(bars, 0.5) for bars in ax.containers if hasattr(bars, "patches")]
        + [read_bars(bars, 0) for bars in ax.containers if hasattr(bars, "patches")],
        lines=[read_line(line) for line in ax.lines if line.get_linestyle() != "None"],
        labels=ax.get_legend_handles_labels()[1],
        xlabel=ax.get_xlabel().lower(),
        ylabel=ax.get_ylabel().lower(),
    )


def is_diagonal(points):
    x, y = points.T
    return len(x) > 1 and np.allclose(x, y) and x.min() <= 0 and x.max() >= 0.99


def check_draw_reliability(gap, rng):
    gap.max_edits = 40
    x, y = np.sort(rng.random(4)).round(2), rng.random(4).round(3)
    label = f"model {rng.integers(100)}"
    gap.expects_result = False
    observed = gap.probe(probe_drawing, mean_predicted=x, observed_rate=y, label=label)
    observed.has_curve, observed.has_transposed_curve = (
        any(is_close(points, np.column_stack(columns)) for points in observed.point_sets)
        for columns in ([x, y], [y, x])
    )
    observed.has_diagonal = any(map(is_diagonal, observed.lines))
    observed.has_label = any(label in name for name in observed.labels)
    assert_no_symptoms(observed, DRAWING_SYMPTOMS)
