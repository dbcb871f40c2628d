"""Task 7's check."""

from operator import itemgetter

import numpy as np
from scipy.special import bdtr, chdtrc
from scipy.stats import binom, chi2_contingency

from evallab.coach.checks import Mistake, Symptom, compare, make_edge_symptom
from statistical_comparison import agreement_table, mcnemar_test

TITLE = "McNemar's test"
SCRIPT = "statistical_comparison.py"
HINTS = (
    "Sort the patients by who got them right. If the models are equally accurate, then each "
    "patient on whom they disagree goes to A or to B like the toss of a fair coin.",
    "pred_a == y_true marks A's right answers, and ~ turns them into its wrong ones. Look up "
    "scipy.stats.binom: binom.cdf(k, n, 0.5) is the probability of k heads or fewer in n "
    "tosses, and binom.pmf(k, n, 0.5) of exactly k.",
    "a_right, b_right = pred_a == y_true, pred_b == y_true\n"
    "return np.array([[np.sum(a_right & b_right), np.sum(a_right & ~b_right)], [..., ...]])\n\n"
    "b, c = table[0][1], table[1][0]\n"
    "n, k = b + c, min(..., ...)\n"
    "return min(1.0, 2 * binom.cdf(...) - binom.pmf(...))",
)

TABLE_MISTAKES = [
    *(
        Mistake(
            "predictions against predictions",
            "This tabulates A's predictions against B's. McNemar's table is about who is right and "
            "who is wrong, so compare each with y_true first.",
            lambda y, a, b, first=first: agreement_table(np.full_like(y, first), a, b),
        )
        for first in (0, 1)
    ),
    *(
        Mistake(
            "one model as the truth",
            "Your table is the one that comes from comparing one model's predictions with the "
            "other's. Each should be compared with y_true.",
            implementation,
            has_many_causes=True,
        )
        for implementation in (
            lambda y, a, b: agreement_table(y, a, np.where(a == b, y, 1 - y)),
            lambda y, a, b: agreement_table(y, np.where(a == b, y, 1 - y), b),
        )
    ),
    Mistake(
        "table transposed",
        "The table is transposed. The order is [[both right, only A right], [only B right, both "
        "wrong]].",
        lambda y, a, b: agreement_table(y, b, a),
    ),
    Mistake(
        "wrong before right",
        "The table starts with both wrong. The order is [[both right, only A right], [only B "
        "right, both wrong]].",
        lambda y, a, b: agreement_table(1 - y, a, b),
    ),
]


CELL_NAMES = ("both_right", "only_a_right", "only_b_right", "both_wrong")


def name_cells(*case):
    return dict(zip(CELL_NAMES, np.ravel(agreement_table(*case)), strict=True))


def check_agreement_table(gap, rng):
    cases = [([1, 1, 0], [1, 1, 0], [1, 0, 1]), ([0, 1], [0, 1], [0, 1]), ([0, 1], [1, 0], [1, 0])]
    for _ in range(3):
        cells = rng.permutation(np.repeat(range(4), rng.choice(range(1, 9), 4, replace=False)))
        y = rng.integers(2, size=len(cells))
        cases.append((y, y ^ (cells // 2), y ^ (cells % 2)))
    names = ("y_true", "pred_a", "pred_b")
    cases = [dict(zip(names, map(np.array, case), strict=True)) for case in cases]
    compare(gap, agreement_table, cases, TABLE_MISTAKES, parts=CELL_NAMES, terms=name_cells)


def apply_to_discordant_counts(formula):
    return lambda table: formula(table[0][1], table[1][0])


def compute_tail(b, c):
    return bdtr(min(b, c), b + c, 0.5)


def compute_mid_p(k, n):
    return 2 * binom.cdf(k, n, 0.5) - binom.pmf(k, n, 0.5)


def compute_exact_p(b, c):
    return min(1, 2 * compute_tail(b, c))


STATISTICS = [
    lambda b, c: (abs(b - c) - 1) ** 2 / (b + c),
    lambda b, c: max(abs(b - c) - 1, 0) ** 2 / (b + c),
    lambda b, c: (b - c) ** 2 / (b + c),
]
CHI_SQUARES = [
    lambda b, c, statistic=statistic: chdtrc(1, statistic(b, c)) for statistic in STATISTICS
]
EXACT_FOR_SMALL_COUNTS = [
    lambda b, c, p=p: compute_exact_p(b, c) if b + c < 25 else p(b, c) for p in CHI_SQUARES
]
ACCEPTED_VARIANTS = [
    Mistake(
        "",
        f"This is the {name} test, which passes. The lab uses mid-p.",
        apply_to_discordant_counts(p),
    )
    for name, variants in {
        "exact": [compute_exact_p],
        "chi-square": CHI_SQUARES + EXACT_FOR_SMALL_COUNTS,
    }.items()
    for p in variants
]
ACCEPTED_VARIANTS.append(
    Mistake(
        "",
        "For equal counts you use the published rule 1 - pmf / 2, which passes. The lab gives 1.",
        apply_to_discordant_counts(
            lambda b, c: 1.5 - compute_tail(b, c) if b == c else mcnemar_test([[0, b], [c, 0]])
        ),
    )
)
TEST_MISTAKES = [
    *(
        Mistake(
            "one-sided p",
            "This p is one-sided. Either model could be the better, so make it two-sided.",
            one_sided,
        )
        for one_sided in (
            apply_to_discordant_counts(compute_tail),
            lambda table: mcnemar_test(table) / 2,
        )
    ),
    Mistake(
        "one-sided p",
        "Only one tail is counted in full. For a two-sided p, double P(k or fewer) first.",
        apply_to_discordant_counts(
            lambda b, c: (
                compute_tail(b, c) - (2 * compute_tail(b, c) - mcnemar_test([[0, b], [c, 0]]))
            )
        ),
    ),
    *(
        Mistake(
            "statistic for p",
            "This is the test's statistic. Return the p-value, a probability from 0 to 1.",
            apply_to_discordant_counts(statistic),
        )
        for statistic in (*STATISTICS, min)
    ),
    *(
        Mistake(
            "test of independence",
            "This is the chi-square test of independence, which asks whether the models' errors "
            "are related. McNemar's test asks whether one makes more of them.",
            lambda table, yates=yates: chi2_contingency(table, correction=yates).pvalue,
        )
        for yates in (True, False)
    ),
    Mistake(
        "diagonal cells",
        "This uses the diagonal, where the models agree. Only the disagreements count.",
        lambda table: mcnemar_test(table[::-1]),
    ),
    Mistake(
        "all patients as tosses",
        "Your number of tosses is all the patients. Only the disagreements are tosses.",
        lambda table: mcnemar_test(
            [[0, k := min(table[0][1], table[1][0])], [np.sum(table) - k, 0]]
        ),
    ),
    *(
        Mistake(
            "not the rarer side",
            "Your p is that of a k which is not always the smaller of the two counts. Either "
            "model may be the better.",
            apply_to_discordant_counts(
                lambda b, c, select=select: min(1, compute_mid_p(select((b, c)), b + c))
            ),
            has_many_causes=True,
        )
        for select in (itemgetter(0), itemgetter(1))
    ),
    Mistake(
        "p always 1",
        "Your p is 1 for every table.",
        lambda table: 1.0,
        has_many_causes=True,
    ),
    Mistake(
        "observed split left out",
        "A split exactly as uneven as this one counts for nothing in your p. It should count half.",
        apply_to_discordant_counts(lambda b, c: 2 * binom.cdf(min(b, c) - 1, b + c, 0.5)),
    ),
    *(
        Mistake(
            "observed split counted twice",
            "Your tail already includes the split that was observed, and half of that is then "
            "added again. The formula starts from the splits that are strictly more uneven.",
            apply_to_discordant_counts(
                lambda b, c, limit=limit: min(
                    limit, 2 * compute_tail(b, c) + binom.pmf(min(b, c), b + c, 0.5)
                )
            ),
        )
        for limit in (1, np.inf)
    ),
    Mistake(
        "p above 1",
        "A probability is at most 1, and doubling a tail can go past that.",
        apply_to_discordant_counts(lambda b, c: 2 * compute_tail(b, c)),
    ),
]
OVERFLOW = Symptom(
    "wrong for many disagreements",
    "Your p is wrong only when there are many disagreements. Does a number get too large or too "
    "small? 2**n overflows a NumPy integer from n = 63, and a float from n = 1024. "
    "scipy.stats.binom has no such limit.",
    lambda trials: all(t.is_correct or np.trace(t.case["table"][::-1]) >= 63 for t in trials),
)
NO_DISAGREEMENT = (
    "no disagreement",
    "With no disagreement there is no evidence of a difference, so p should be 1.",
)


def check_mcnemar_test(gap, rng):
    tables = [[[5, 1], [3, 2]], [[4, 6], [0, 3]], [[9, 2], [2, 1]], [[59, 6], [16, 80]]]
    count = rng.integers(13, 30)
    tables += [[[7, 0], [4, 2]], [[50, count + rng.integers(2, 9)], [count, 7]]]
    tables += [[[900, 31], [48, 70]], [[9000, 580], [640, 700]]]
    cases = [{"table": np.array(table)} for table in tables]
    compare(
        gap,
        mcnemar_test,
        cases,
        TEST_MISTAKES,
        also=ACCEPTED_VARIANTS,
        symptoms=[OVERFLOW],
        raises={OverflowError: (OVERFLOW.name, OVERFLOW.message)},
    )
    compare(
        gap,
        mcnemar_test,
        [{"table": np.array([[5, 0], [0, 3]])}],
        symptoms=[make_edge_symptom(*NO_DISAGREEMENT)],
        raises={ZeroDivisionError: NO_DISAGREEMENT, ValueError: NO_DISAGREEMENT},
    )
