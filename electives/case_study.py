"""Task 23: decide which patients a ward should treat, and say honestly what that will cost.

Your hospital is yours alone, and there are no steps. Its files are in case/: start with brief.md
and dictionary.csv. The reference answers only the demonstration case, and fails on yours.

Get your case: python3 lab.py case --student YOUR_ID
Run it: python3 lab.py run 23        Lesson: docs/lessons/23-case-study.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import Case, Claim, Labels, load_case, print_wrapped, write_answer

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


@task(23)
def analyze_case(case: Case) -> tuple[Labels, Claim]:
    """Return a decision for each new patient (1 treat, 0 do not), and a claim about their cost.

    case.training       a pandas DataFrame of past assessments, with the column "complication"
    case.new_patients   the same columns without that outcome; decide in the order of its rows
    case.cost_ratio     the cost of a false negative; a false positive costs 1

    Claim(cost, low, high) is the mean cost per new patient that you expect of your decisions,
    and its 95% confidence interval. The imports above are only suggestions: use any model.
    """
    raise NotImplementedError  # TODO: replace this line with your code


def main(output: Path) -> None:
    case = load_case(__file__)
    print_wrapped(
        f"Case {case.case_id}: {len(case.training):,} training rows and "
        f"{len(case.new_patients):,} new patients. A false negative costs {case.cost_ratio}, "
        "and a false positive 1."
    )
    write_answer(case, analyze_case)


if __name__ == "__main__":
    run(main)
