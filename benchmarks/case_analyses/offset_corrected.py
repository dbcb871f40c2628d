"""Analyze a Task 23 case with logistic regression on each patient's first assessment.

1. Keep the first row per patient, drop missing outcomes, and parse -99 as missing.
2. At each date in the ward's log, test each feature for a mean shift (Welch's |t| > 4), and
   add the offset to the earlier rows so that they match the current analyser.
3. Exclude target leakage: features that the dictionary says are finalized after the decision,
   or, for unrecognized wording, whose training variance is over 1.5 times the new patients'.
4. Select a linear or quadratic logistic regression by 5-fold log loss, with imputation and
   scaling inside the folds. Treat when the risk is at least 1 / (1 + cost_ratio).
5. Claim the mean out-of-fold cost per patient, with a normal 95% confidence interval.
"""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from benchmarks.case_analyses import Result

OUTCOME = "complication"
LEAKAGE_PATTERN = r"discharge|export|overwrit|end of (?:the|this) stay"


def load_patients(path: Path) -> pd.DataFrame:
    """Read the CSV at path, with -99 as NaN and sex as a 0/1 indicator."""
    table = pd.read_csv(path, parse_dates=["date"], na_values=[-99])
    return table.assign(sex=table["sex"].str.strip().str.upper().eq("F").astype(float))


def correct_shifts(values: pd.Series, dates: pd.Series, change_dates: list[str]) -> pd.Series:
    """Return values with the most significant mean shift among change_dates removed."""
    corrected, max_statistic = values, 4.0
    for change_date in change_dates:
        is_earlier = dates < change_date
        earlier, later = values[is_earlier].dropna(), values[~is_earlier].dropna()
        if min(len(earlier), len(later)) < 30:
            continue
        statistic = abs(ttest_ind(earlier, later, equal_var=False).statistic)
        if statistic > max_statistic:
            max_statistic = statistic
            corrected = values + is_earlier * (later.mean() - earlier.mean())
    return corrected


def build_model(degree: int) -> Pipeline:
    """Return an unfitted logistic regression on polynomial features of the given degree."""
    return make_pipeline(
        SimpleImputer(),
        StandardScaler(),
        PolynomialFeatures(degree, include_bias=False),
        LogisticRegression(solver="newton-cholesky"),
    )


def analyze_case(directory: Path) -> Result:
    """Return the 0/1 decisions in new_patients.csv order, and (cost, low, high)."""
    cost_ratio = json.loads((directory / "case.json").read_text(encoding="utf-8"))["cost_ratio"]
    brief = (directory / "brief.md").read_text(encoding="utf-8")
    change_dates = re.findall(r"^- (\d{4}-\d\d-\d\d):", brief, flags=re.MULTILINE)
    recorded = pd.read_csv(directory / "dictionary.csv", index_col="column")["recorded"]
    new_patients = load_patients(directory / "new_patients.csv")
    training = load_patients(directory / "training.csv").sort_values("date", kind="stable")
    training = training.drop_duplicates("patient_id").dropna(subset=OUTCOME)

    features = []
    for column in new_patients.select_dtypes("number"):
        training[column] = correct_shifts(training[column], training["date"], change_dates)
        late_match = re.search(LEAKAGE_PATTERN, recorded[column], flags=re.IGNORECASE)
        is_late = late_match and not re.search("previous|referral", recorded[column], re.IGNORECASE)
        if not is_late and training[column].var() <= 1.5 * new_patients[column].var():
            features.append(column)

    X, y = training[features].to_numpy(), training[OUTCOME].to_numpy(dtype=int)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    risks = {
        degree: cross_val_predict(build_model(degree), X, y, cv=folds, method="predict_proba")[:, 1]
        for degree in (1, 2)
    }
    best_degree = min(risks, key=lambda degree: log_loss(y, risks[degree]))
    threshold = 1 / (1 + cost_ratio)
    costs = np.where(risks[best_degree] >= threshold, 1 - y, cost_ratio * y)
    cost, margin = float(costs.mean()), float(1.96 * costs.std(ddof=1) / np.sqrt(len(costs)))
    model = build_model(best_degree).fit(X, y)
    new_risks = model.predict_proba(new_patients[features].to_numpy())[:, 1]
    return (new_risks >= threshold).astype(int), (cost, cost - margin, cost + margin)
