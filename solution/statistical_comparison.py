"""Task 7: ask whether two models really differ in accuracy, with McNemar's test.

Patients that both models get right, or both get wrong, cannot tell them apart. If the models
are equally accurate (the null hypothesis), each disagreement is a fair coin toss.

Run it: python3 statistical_comparison.py        Lesson: docs/lessons/07-mcnemar.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import Integers, Labels, make_model, print_table, print_wrapped, save_output

import numpy as np
from scipy.stats import binom, binomtest, chi2

from calibration_methods import calibrate
from data_loader import load_patients, split_data


@task(7)
def agreement_table(y_true: Labels, pred_a: Labels, pred_b: Labels) -> Integers:
    """Return the counts `[[both right, only A right], [only B right, both wrong]]`.

    >>> agreement_table(np.array([1, 1, 0]), np.array([1, 1, 0]), np.array([1, 0, 1])).tolist()
    [[1, 2], [0, 0]]
    """
    # Step 1: for each model, mark the patients that it classifies correctly.
    a_right, b_right = pred_a == y_true, pred_b == y_true
    # Step 2: count the four combinations, and return them as a 2 by 2 array.
    return np.array(
        [
            [np.sum(a_right & b_right), np.sum(a_right & ~b_right)],
            [np.sum(~a_right & b_right), np.sum(~a_right & ~b_right)],
        ]
    )


@task(7)
def mcnemar_test(table: Integers) -> float:
    """Return the two-sided mid-p value: how often fair coins would split at least this unevenly.

    A split exactly as uneven counts half. With no disagreements, p is 1.

    >>> round(mcnemar_test(np.array([[59, 6], [16, 80]])), 4)
    0.0347
    """
    # Step 1: take the two counts of disagreements from the table.
    b, c = table[0][1], table[1][0]
    # Step 2: treat the disagreements as coin tosses. Find the number of tosses, and how often the
    #         rarer side came up.
    n, k = b + c, min(b, c)
    # Step 3: return the probability of a split more uneven than this, in either direction, plus
    #         half that of one exactly as uneven. Lesson 7 has the formula. Keep p at most 1.
    return min(1.0, float(2 * binom.cdf(k, n, 0.5) - binom.pmf(k, n, 0.5)))


def main(output: Path) -> None:
    X_train, X_test, y_train, y_test = split_data(*load_patients())
    pred_a = make_model("logistic").fit(X_train, y_train).predict(X_test)
    pred_b = calibrate(make_model("logistic"), X_train, y_train).predict(X_test)
    table = agreement_table(y_test, pred_a, pred_b)
    b, c = int(table[0][1]), int(table[1][0])
    p_values = {"mid-p": mcnemar_test(table)}
    if b + c:  # the two forms that textbooks give; both are conservative
        p_values["exact"] = binomtest(b, b + c).pvalue
        p_values["corrected chi-square"] = chi2.sf(max(abs(b - c) - 1, 0) ** 2 / (b + c), df=1)

    print_wrapped(
        "A is the logistic regression, and B the same after Platt scaling. Both flag at 0.5."
    )
    print_table(["", "B right", "B wrong"], [["A right", *table[0]], ["A wrong", *table[1]]])
    print_wrapped(f"Only the disagreements count: {b} for A and {c} for B.")
    print_table(["McNemar's test", "p"], p_values.items())
    if p_values["mid-p"] < 0.05:
        print_wrapped(
            "Equally accurate models would seldom split so unevenly: these differ in accuracy."
        )
    else:
        print_wrapped(
            "No evidence of a difference in accuracy, which is not proof that there is none."
        )
    print_wrapped(
        "To compare scores over folds, and not decisions on one test set, use a paired t-test."
    )
    save_output(output / "task7_mcnemar.json", {"table": table, "p_values": p_values})


if __name__ == "__main__":
    run(main)
