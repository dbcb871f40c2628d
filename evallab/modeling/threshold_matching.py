"""Set a final model's thresholds so that it flags the same share of rows as the folds' models.

Cross-validation measures the folds' decision rules. A threshold selected anew for the final model
would be one more noisy draw, which no held-out row has tested.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from evallab.arrays import Floats, Integers
from evallab.datasets.dataset import Dataset
from evallab.datasets.prediction_set import ModelOutput, ThresholdRole, Thresholds
from evallab.modeling.models import FittedModel
from evallab.modeling.raw_dataset import get_model_input
from evallab.modeling.thresholds import shorten_threshold

MAX_IN_SAMPLE_ROW_COUNT = 100_000  # bounds the time that prediction takes


def match_final_thresholds(
    output: ModelOutput,
    final_model: FittedModel,
    fold_models: Sequence[FittedModel],
    dataset: Dataset,
    fold_indices: Integers,
) -> ModelOutput:
    """Add matched `thresholds` and `share_differences` to `output`, which has row thresholds."""
    # Out-of-fold values come from fits on fewer rows, whose scores can be on another scale.
    # In-sample values have the final fit's scale, but say nothing if the model interpolates.
    out_of_fold = final_model.out_of_fold[~np.isnan(final_model.out_of_fold)]
    in_sample = _predict_in_sample(final_model, dataset, np.arange(len(dataset.y)))
    reference = np.concatenate([out_of_fold, in_sample])
    fold_values = [
        _predict_in_sample(model, dataset, np.flatnonzero(fold_indices != index))
        for index, model in enumerate(fold_models)
    ]
    first_rows = np.unique(fold_indices, return_index=True)[1]
    shares = {}
    for role in ThresholdRole:
        fold_thresholds = np.asarray(output.get_row_thresholds(role))[first_rows]
        in_sample_share = fmean(
            map(_compute_flagged_share, fold_values, fold_thresholds, strict=True)
        )
        held_out_share = float(output.predict_labels(role).mean())
        shares[role] = fmean([held_out_share, in_sample_share], [len(out_of_fold), len(in_sample)])
    matched = {role: find_threshold_for_share(reference, share) for role, share in shares.items()}
    gaps = {
        role: _compute_flagged_share(reference, matched[role]) - shares[role] for role in shares
    }
    chosen, screening, confirmatory = matched.values()
    diagnostics = tuple(
        each
        for each in output.thresholds.diagnostics
        if each.code != "shared_threshold" or screening == confirmatory
    )
    thresholds = Thresholds(chosen, screening, confirmatory, diagnostics=diagnostics)
    return replace(output, thresholds=thresholds, share_differences=frozendict(gaps))


def find_threshold_for_share(values: Floats, share: float) -> float:
    """Return the threshold that flags as near to `share` of `values` as their ties allow."""
    levels, counts = np.unique(values, return_counts=True)
    flagged_counts = counts[::-1].cumsum()[::-1]
    index = int(np.abs(flagged_counts - share * len(values)).argmin())
    midpoint = float(levels[max(index - 1, 0)] + levels[index]) / 2
    return shorten_threshold(midpoint, values)


def _predict_in_sample(model: FittedModel, dataset: Dataset, training_rows: Integers) -> Floats:
    """Return values for the rows that `model` was fitted on; of a large table, for a sample."""
    # Rows without an out-of-fold value exist if the others were held out for calibration.
    unscored_rows = training_rows[np.isnan(model.out_of_fold[training_rows])]
    rows = unscored_rows if len(unscored_rows) else training_rows
    if len(dataset.y) > MAX_IN_SAMPLE_ROW_COUNT:
        # A fixed seed gives every model the same sample, so that its sampling error cancels.
        keys = np.random.default_rng(0).integers(len(dataset.y), size=len(dataset.y))
        rows = rows[keys[rows] < MAX_IN_SAMPLE_ROW_COUNT]
    return model.predict_values(get_model_input(dataset, rows))


def _compute_flagged_share(values: Floats, threshold: float) -> float:
    return float(np.mean(values >= threshold))
