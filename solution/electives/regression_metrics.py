"""Task 16: score a model that predicts a number, with MAE, MSE, RMSE and R squared.

The model predicts how far diabetes will have progressed in a year, for real patients.
One outlier then shows how sensitive each of the four metrics is to a single row.

Run it: python3 lab.py run 16        Lesson: docs/lessons/16-regression-metrics.md
"""

from pathlib import Path

from evallab import run, task
from evallab.learner import Floats, GREY, create_figure, print_table, print_wrapped, save_output

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split


@task(16)
def regression_errors(y_true: Floats, y_pred: Floats) -> dict[str, float]:
    """Return a dictionary with these three keys. For each, 0 is perfect.

    "mae"    mean absolute error: the mean size of the errors, whatever their sign
    "mse"    mean squared error: the mean of the errors' squares
    "rmse"   root mean squared error: the square root of the MSE
    """
    # Step 1: compute each patient's error.
    errors = y_true - y_pred
    # Step 2: reduce the errors to each of the three metrics, and return the dictionary.
    mse = float(np.mean(errors**2))
    return {"mae": float(np.mean(np.abs(errors))), "mse": mse, "rmse": float(np.sqrt(mse))}


@task(16)
def r_squared(y_true: Floats, y_pred: Floats) -> float:
    """Return R squared: 1 is perfect, 0 is as good as the mean outcome, and below 0 is worse.

    The outcomes are never all the same.

    >>> r_squared(np.array([1.0, 3.0]), np.array([1.0, 2.0]))
    0.5
    """
    # Step 1: find the total squared error of the predictions.
    residual = np.sum((y_true - y_pred) ** 2)
    # Step 2: find the total squared error of predicting the mean outcome for everyone.
    total = np.sum((y_true - np.mean(y_true)) ** 2)
    # Step 3: return the fraction of the second total that the predictions remove.
    return float(1 - residual / total)


def all_four(y_true: Floats, y_pred: Floats) -> dict[str, float]:
    errors = regression_errors(y_true, y_pred)
    return {key: errors[key] for key in ("mae", "mse", "rmse")} | {"r2": r_squared(y_true, y_pred)}


def add_outlier(values: Floats, factor: float = 10) -> Floats:
    """Return a copy with the first value multiplied: 10 is a slipped decimal point."""
    return np.append(values[0] * factor, values[1:])


def main(output: Path) -> None:
    X, y = load_diabetes(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=42)
    y_pred = LinearRegression().fit(X_train, y_train).predict(X_test)
    results = {
        "always the training mean": all_four(y_test, np.full(len(y_test), y_train.mean())),
        "linear regression": all_four(y_test, y_pred),
        "with one prediction x 10": all_four(y_test, add_outlier(y_pred)),
        "with one outcome x 10": all_four(add_outlier(y_test), y_pred),
    }

    print_wrapped(
        f"{len(y_test)} test patients, with outcomes from {min(y_test):.0f} to {max(y_test):.0f}."
    )
    print_table(
        ["", "MAE", "MSE", "RMSE", "R squared"],
        [
            [name, f"{row['mae']:.1f}", f"{row['mse']:,.0f}", f"{row['rmse']:.1f}", row["r2"]]
            for name, row in results.items()
        ],
    )
    print_wrapped(
        "MAE and RMSE are in the outcome's units, MSE is in their square, and R squared has none."
    )
    print_wrapped("Squaring lets one large error outweigh all the rest. MAE moves least.")

    figure, (left, right) = create_figure(2)
    left.axline((y.mean(), y.mean()), slope=1, color=GREY, linestyle=":", label="no error")
    left.scatter(y_pred, y_test, s=14, label="a test patient")
    left.set(xlabel="Predicted progression", ylabel="Observed progression")
    left.set_title("Linear regression, with no outlier")
    left.legend(loc="upper left")
    factors = np.linspace(1, 10, 37)
    outlier_errors = [regression_errors(y_test, add_outlier(y_pred, factor)) for factor in factors]
    for key in ("mae", "rmse"):
        right.plot(factors, [errors[key] for errors in outlier_errors], label=key.upper())
    right.set(xlabel="One prediction is multiplied by", ylabel="Error", ylim=(0, None))
    right.set_title(f"One outlier in {len(y_test)}")
    right.legend(loc="upper left")
    save_output(output / "one_outlier.png", figure)
    save_output(output / "results.json", results)


if __name__ == "__main__":
    run(main)
