"""Task 12's check."""

import numpy as np
from scipy import stats

from evallab.coach.checks import Mistake, compare
from paired_t_test import corrected_t_p_value, holm_adjust, plain_t_p_value

TITLE = "Paired t-test"
SCRIPT = "electives/paired_t_test.py"
HINTS = (
    "Both tests ask whether the mean difference is large beside its standard error. The corrected "
    "one widens that error, since folds overlap. Holm is hardest on the smallest p-value.",
    "Look up scipy.stats.ttest_rel and scipy.stats.t.sf; np.var with ddof; np.argsort and "
    "np.maximum.accumulate.",
    "return stats.ttest_rel(..., ...).pvalue\n\n"
    "differences = scores_a - scores_b\n"
    "t = np.mean(differences) / np.sqrt(np.var(differences, ddof=1) * (... + ...))\n"
    "return 2 * stats.t.sf(..., ...)\n\n"
    "order = np.argsort(p_values)\n"
    "scaled = p_values[order] * np.arange(len(p_values), 0, -1)\n"
    "capped = np.minimum(..., 1)\n"
    "return capped[np.argsort(order)]",
)


def make_cases(rng):
    """Return scores in which A leads, then B, then either."""
    a, b = np.array([0.8, 0.9, 0.7, 0.85]), np.array([0.75, 0.8, 0.72, 0.78])
    repeated = rng.uniform(0.6, 0.9, (2, 50))  # as from repeated cross-validation
    repeated[0, :5] = repeated[1, :5]  # folds on which the models tie count too
    pairs = [(a, b), (b[:3], a[1:]), repeated]
    return [{"scores_a": a, "scores_b": b} for a, b in pairs]


ONE_TAIL = (
    "one-sided",
    "This p is one-sided. Either model might be the better, so count both tails.",
)
STATISTIC = "t for p", "This is the statistic t. Return the p-value that goes with it."
PLAIN_MISTAKES = [
    *(
        Mistake(
            "not paired",
            "This is the test for two unrelated samples. Both models met the same folds, so "
            "compare them fold by fold.",
            lambda a, b, pooled=pooled: stats.ttest_ind(a, b, equal_var=pooled).pvalue,
        )
        for pooled in (True, False)
    ),
    Mistake(*ONE_TAIL, lambda a, b: plain_t_p_value(a, b) / 2),
    Mistake(*ONE_TAIL, lambda a, b: stats.ttest_rel(a, b, alternative="greater").pvalue),
    Mistake(*ONE_TAIL, lambda a, b: stats.ttest_rel(a, b, alternative="less").pvalue),
    Mistake(*STATISTIC, lambda a, b: stats.ttest_rel(a, b).statistic),
    Mistake(
        "the whole result",
        "This is the whole result, t and p together. Return its pvalue alone.",
        stats.ttest_rel,
    ),
]


def check_plain_t_p_value(gap, rng):
    compare(gap, plain_t_p_value, make_cases(rng), PLAIN_MISTAKES)


def make_corrected_test(
    ddof=1,
    spread=np.var,
    overlap=lambda n_train, n_test: n_test / n_train,
    tails=lambda t, n: 2 * stats.t.sf(abs(t), n - 1),
):
    """Return the corrected test with one part replaced."""

    def implementation(a, b, n_train, n_test):
        variance = spread(a - b, ddof=ddof) * (1 / len(a) + overlap(n_train, n_test))
        return tails(np.mean(a - b) / np.sqrt(variance), len(a))

    return implementation


CORRECTED_MISTAKES = [
    Mistake(
        "not corrected",
        "This is the plain t-test. The correction adds n_test / n_train to 1 / n.",
        make_corrected_test(overlap=lambda n_train, n_test: 0),
    ),
    Mistake(
        "ratio upside down",
        "n_train and n_test look swapped. The correction is the test rows over the training rows.",
        make_corrected_test(overlap=lambda n_train, n_test: n_train / n_test),
    ),
    Mistake(
        "share of all rows",
        "Your correction divides n_test by all the rows. Divide by the training rows alone.",
        make_corrected_test(overlap=lambda n_train, n_test: n_test / (n_train + n_test)),
    ),
    Mistake(
        "population variance",
        "Your variance divides by n, as np.var does by default. The sample variance needs ddof=1.",
        make_corrected_test(ddof=0),
    ),
    *(
        Mistake(
            "standard deviation for variance",
            "The formula takes the variance, and you use the standard deviation, its square root.",
            make_corrected_test(ddof, np.std),
        )
        for ddof in (0, 1)
    ),
    Mistake(
        "signs of the differences dropped",
        "The differences lose their signs before they are averaged, so wins and losses add up. "
        "Take abs of t alone.",
        lambda a, b, *sizes: corrected_t_p_value(abs(a - b), 0 * b, *sizes),
    ),
    Mistake(*ONE_TAIL, make_corrected_test(tails=lambda t, n: stats.t.sf(abs(t), n - 1))),
    Mistake(*STATISTIC, make_corrected_test(tails=lambda t, n: t)),
    Mistake(
        "sign of t kept",
        "Your p is over 1 when B is the better model. Take the tail beyond abs(t).",
        make_corrected_test(tails=lambda t, n: 2 * stats.t.sf(t, n - 1)),
    ),
    Mistake(
        "degrees of freedom",
        "n differences have n - 1 degrees of freedom, and you use n.",
        make_corrected_test(tails=lambda t, n: 2 * stats.t.sf(abs(t), n)),
    ),
    Mistake(
        "density for tail",
        "This p comes from the density at t, stats.t.pdf. The probability beyond t is stats.t.sf.",
        make_corrected_test(tails=lambda t, n: 2 * stats.t.pdf(t, n - 1)),
    ),
    Mistake(
        "normal tails",
        "This p comes from the normal distribution, whose tails are too thin. Use stats.t.",
        make_corrected_test(tails=lambda t, n: 2 * stats.norm.sf(abs(t))),
    ),
]


def check_corrected_t_p_value(gap, rng):
    sizes = [(75, 25), (100, 200), (int(rng.integers(500, 900)), 100)]
    cases = [
        case | {"n_train": n_train, "n_test": n_test}
        for case, (n_train, n_test) in zip(make_cases(rng), sizes, strict=True)
    ]
    compare(gap, corrected_t_p_value, cases, CORRECTED_MISTAKES)


def make_holm_variant(
    accumulate=np.maximum.accumulate, cap=1, restore_order=np.argsort, step=-1, first_factor=1
):
    """Return Holm's method with one part replaced."""

    def implementation(p):
        order, factors = np.argsort(p), first_factor + np.arange(len(p))[::step]
        return np.minimum(accumulate(p[order] * factors), cap)[restore_order(order)]

    return implementation


HOLM_MISTAKES = [
    *(
        Mistake(
            "Bonferroni",
            "Every value is multiplied by m, which is Bonferroni's method. Holm's is gentler: m "
            "for the smallest, m - 1 for the next, and so on.",
            lambda p, cap=cap: np.minimum(p * len(p), cap),
        )
        for cap in (1, np.inf)
    ),
    Mistake(
        "no running maximum",
        "A larger p-value ends up below a smaller one. Raise each to the largest before it.",
        make_holm_variant(accumulate=np.asarray),
    ),
    Mistake("not capped", "A p-value cannot be over 1. Cap them.", make_holm_variant(cap=np.inf)),
    Mistake(
        "left sorted",
        "The values are right but still sorted, so they no longer match their comparisons.",
        make_holm_variant(restore_order=np.sort),
    ),
    Mistake(
        "sorted twice",
        "The values are right but out of order. Indexing with `order` again does not undo a sort.",
        make_holm_variant(restore_order=np.asarray),
    ),
    *(
        Mistake(
            "factors off by one",
            f"Your factors end at {factor}. They should run from m down to 1.",
            make_holm_variant(first_factor=factor),
        )
        for factor in (0, 2)
    ),
    Mistake(
        "factors reversed",
        "Your factors rise from 1 to m. The smallest p-value gets the largest factor.",
        make_holm_variant(step=1),
    ),
]


def check_holm_adjust(gap, rng):
    p_value_lists = [
        [0.04, 0.01, 0.03],
        [0.7, 0.02, 0.6, 0.02],
        [0.01, 0.3],
        [0.2],
        [1.0, 0.0, 0.03],
        [0.011, 0.01, 0.013, 0.012],  # the first maximum holds for all the rest
        rng.random(6) ** 3,
    ]
    compare(gap, holm_adjust, [{"p_values": np.array(p)} for p in p_value_lists], HOLM_MISTAKES)
