"""Task 16's check."""

import numpy as np

from evallab.coach.checks import Mistake, compare
from regression_metrics import r_squared, regression_errors

TITLE = "Regression metrics"
SCRIPT = "electives/regression_metrics.py"
HINTS = (
    "Errors above and below the truth must not cancel, so drop their signs or square them before "
    "you take the mean. R squared compares the model's squared errors with those of a model that "
    "predicts the mean outcome for everyone.",
    "Look up np.abs, np.mean, np.sum and np.sqrt. errors**2 squares every value in an array.",
    "errors = y_true - y_pred\n"
    'return {"mae": np.mean(...), "mse": np.mean(...), "rmse": np.sqrt(...)}\n\n'
    "residual = np.sum((y_true - y_pred) ** 2)\n"
    "total = np.sum((y_true - ...) ** 2)\n"
    "return 1 - ...",
)


def make_case(y_true, y_pred):
    return {"y_true": np.array(y_true, dtype=float), "y_pred": np.array(y_pred, dtype=float)}


def make_cases(rng):
    """Return values and errors of both signs, a model worse than the mean, and a perfect one."""
    y_true = rng.normal(150, 50, 7).round(1)
    return [
        make_case([1, 2, 6], [2, 2, 3]),
        make_case([1, 2, 4], [5, 3, 1]),
        make_case([-3, 0, 2, -1], [1, -2, 3, -5]),
        make_case([4, -7], [4, -7]),
        make_case([100, 200, 150, 300], [110, 190, 140, 310]),
        make_case(y_true, (y_true + rng.normal(5, 20, 7)).round(1)),
    ]


def override_errors(**changes):
    """Return regression_errors with some keys computed from the errors in another way."""
    return lambda y, p: regression_errors(y, p) | {key: f(y - p) for key, f in changes.items()}


def override_mse(mse):
    return override_errors(mse=mse, rmse=lambda errors: np.sqrt(mse(errors)))


SIGNS_DROPPED = (
    "signs dropped too soon",
    "You drop the values' signs before you subtract, so predicting 3 for -3 counts as no error. "
    "Subtract first.",
)
ERROR_MISTAKES = [
    Mistake(*SIGNS_DROPPED, lambda y, p: regression_errors(abs(y), abs(p))),
    *(
        Mistake(
            *SIGNS_DROPPED,
            lambda y, p, transform=transform: (
                regression_errors(y, p) | {"mae": transform(abs(y) - abs(p)).mean()}
            ),
        )
        for transform in (np.positive, np.negative, np.abs)
    ),
    *(
        Mistake(
            "errors cancel",
            "In your MAE, errors above and below the truth cancel. Drop each error's sign before "
            "you take the mean.",
            override_errors(mae=lambda errors, transform=transform: transform(errors.mean())),
        )
        for transform in (np.positive, np.negative, np.abs)
    ),
    Mistake(
        "median for mean",
        "Your MAE is the median size of the errors. It should be their mean.",
        override_errors(mae=lambda errors: np.median(np.abs(errors))),
    ),
    Mistake(
        "square of the mean",
        "Your MSE squares the mean error, so errors cancel first. Square each, then take the mean.",
        override_mse(lambda errors: errors.mean() ** 2),
    ),
    *(
        Mistake(
            "sum for mean",
            "That is a sum, which grows with the patients. Take the mean.",
            implementation,
        )
        for implementation in (
            override_errors(mae=lambda errors: np.abs(errors).sum()),
            override_mse(lambda errors: errors @ errors),
            lambda y, p: (
                override_mse(lambda errors: errors @ errors)(y, p) | {"mae": np.abs(y - p).sum()}
            ),
        )
    ),
    Mistake(
        "n - 1 for n",
        "Your MSE divides by one less than the number of patients. It is a plain mean.",
        override_mse(lambda errors: errors @ errors / (len(errors) - 1)),
    ),
    Mistake(
        "no root",
        "Your RMSE is the MSE. Take its square root, to get back to the outcome's units.",
        override_errors(rmse=lambda errors: np.mean(errors**2)),
    ),
    Mistake(
        "root before the mean",
        "Your RMSE equals the MAE: a root of each square only drops the sign. Take the root last.",
        override_errors(rmse=lambda errors: np.abs(errors).mean()),
    ),
]


def check_regression_errors(gap, rng):
    compare(gap, regression_errors, make_cases(rng), ERROR_MISTAKES)


R_SQUARED_MISTAKES = [
    Mistake(
        "the share unexplained",
        "That is the share of the variation that is left over, so a perfect model would score 0. "
        "Subtract it from 1.",
        lambda y, p: 1 - r_squared(y, p),
    ),
    Mistake(
        "truth and prediction swapped",
        "Your second sum is the spread of the predictions. It should be that of y_true.",
        lambda y, p: r_squared(p, y),
    ),
    Mistake(
        "mean of the predictions",
        "Your second sum is taken about the mean of y_pred. Use the mean of y_true.",
        lambda y, p: 1 - np.sum((y - p) ** 2) / np.sum((y - p.mean()) ** 2),
    ),
    Mistake(
        "squared correlation",
        "That is the squared correlation, which would forgive predictions that are all 100 too "
        "high. R squared is built from the errors themselves.",
        lambda y, p: np.corrcoef(y, p)[0, 1] ** 2,
    ),
    Mistake(
        "explained variance",
        "That is the explained variance, which overlooks an error that every patient shares. "
        "Square the errors as they are, without taking off their mean.",
        lambda y, p: 1 - np.var(y - p) / np.var(y),
    ),
    Mistake(
        "a mean over a sum",
        "You divide a mean by a sum. Use two sums, or two means.",
        lambda y, p: 1 - (1 - r_squared(y, p)) / len(y),
    ),
    Mistake(
        "a sum over a mean",
        "You divide a sum by a mean, such as np.var. Use two sums, or two means.",
        lambda y, p: 1 - (1 - r_squared(y, p)) * len(y),
    ),
    Mistake(
        "never negative",
        "R squared is below 0 for a model that is worse than the mean. Let it be negative.",
        lambda y, p: max(0, r_squared(y, p)),
    ),
]


def check_r_squared(gap, rng):
    compare(gap, r_squared, make_cases(rng), R_SQUARED_MISTAKES)
