"""Terms that the page, the figures and the terminal summary share."""

from evallab.datasets.dataset import Target
from evallab.datasets.prediction_set import PredictionSet


def format_outcome(target: Target) -> str:
    """Return the positive class with its column, as in 'stroke = 1', or alone if that suffices.

    For any other target type, return the column.
    """
    if not target.is_binary:
        return target.name
    is_named = target.name != Target.name or target.positive.lower() in ("1", "true", "yes")
    return f"{target.name} = {target.positive}" if is_named else target.positive


def describe_outcomes(predictions: PredictionSet) -> str:
    """Return a phrase that follows the number of scored rows, for a target that is not binary."""
    y_true, classes = predictions.y_true, predictions.target.classes
    if classes:
        return f"in {len(classes)} classes"
    return f"with a mean of {y_true.mean():.4g} and a standard deviation of {y_true.std():.3g}"


def is_lab_data(predictions: PredictionSet) -> bool:
    """Return True for the synthetic patients of the lessons."""
    return any(diagnostic.code == "synthetic_data" for diagnostic in predictions.diagnostics)
