"""Every model's output for the same rows, with the thresholds that turn it into decisions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evallab.arrays import Floats, Integers, Labels, TargetValues
from evallab.datasets.dataset import Dataset, Target, select_frame_rows
from evallab.datasets.validation import Validation
from evallab.diagnostics import Diagnostic
from evallab.errors import LabError
from evallab.parameters import format_parameter

SAVED_FOLD_COLUMN = "cv_fold"  # in predictions.csv, after cross-validation
SAVED_GROUP_COLUMN = "group_id"  # in predictions.csv, so that a second evaluation keeps the groups
MAX_MODELS = 30

# The `threshold` parameter: one value for every model, or a value for each named model.
type ThresholdArgument = float | Mapping[str, float] | None


class OutputKind(StrEnum):
    PROBABILITIES = "probabilities"
    SCORES = "scores"
    LABELS = "labels"
    VALUES = "values"  # of a continuous target


class ThresholdSource(StrEnum):
    TRAINING = "training"  # selected on out-of-fold predictions
    GIVEN = "given"  # the `threshold` parameter
    COST_RATIO = "cost_ratio"  # 1 / (1 + cost_ratio)
    DEFAULT = "default"  # 0.5
    NONE = "none"  # the target is not binary


class ThresholdRole(StrEnum):
    """The fields of Thresholds that hold a threshold."""

    CHOSEN = "chosen"
    SCREENING = "screening"
    CONFIRMATORY = "confirmatory"


@dataclass(frozen=True)
class Thresholds:
    """One model's thresholds. A row with `score >= threshold` is predicted positive."""

    chosen: float  # for the requested use case; `source` refers to this one
    screening: float
    confirmatory: float
    source: ThresholdSource = ThresholdSource.TRAINING
    diagnostics: tuple[Diagnostic, ...] = ()  # reported as the model's notes


NO_THRESHOLDS = Thresholds(math.nan, math.nan, math.nan, ThresholdSource.NONE)


@dataclass(frozen=True, eq=False)
class ModelOutput:
    values: Floats  # one per row; multiclass probabilities have one column per class
    kind: OutputKind
    thresholds: Thresholds = NO_THRESHOLDS  # under cross-validation, those of the final model
    # Under cross-validation, each row's thresholds: those selected without the row's fold.
    row_thresholds: frozendict[ThresholdRole, Floats] | None = None
    # Under cross-validation, the share of rows that the final model flags, minus the folds' share.
    share_differences: frozendict[ThresholdRole, float] = frozendict()

    def get_row_thresholds(self, role: ThresholdRole = ThresholdRole.CHOSEN) -> float | Floats:
        """Return the threshold that decides the rows: one value, or one value per row."""
        is_selected = self.thresholds.source is ThresholdSource.TRAINING
        if self.row_thresholds and (is_selected or role is not ThresholdRole.CHOSEN):
            return self.row_thresholds[role]
        return float(getattr(self.thresholds, role))

    def get_share_difference(self, threshold: float | ThresholdRole) -> float | None:
        """Return None unless the final model's `threshold` was matched to those of the folds."""
        if isinstance(threshold, ThresholdRole) and np.ndim(self.get_row_thresholds(threshold)):
            return self.share_differences.get(threshold)
        return None

    def predict_labels(self, threshold: float | ThresholdRole | None = None) -> Labels:
        """Return 0 or 1 for each row, at a number or at a role's threshold (default: chosen).

        Pass a role, not a field of `thresholds`: the final model's thresholds have seen every row.
        For a multiclass target, return the code of each row's most probable class.
        """
        if self.thresholds.source is ThresholdSource.NONE:
            codes = self.values.argmax(axis=1) if self.values.ndim == 2 else self.values
            return np.asarray(codes, dtype=np.int64)
        if threshold is None or isinstance(threshold, ThresholdRole):
            cutoff = self.get_row_thresholds(threshold or ThresholdRole.CHOSEN)
        else:
            cutoff = threshold
        return (self.values >= cutoff).astype(np.int64)

    def select_rows(self, mask: NDArray[np.bool_] | Integers) -> Self:
        selected = self.row_thresholds and frozendict(
            {role: values[mask] for role, values in self.row_thresholds.items()}
        )
        return replace(self, values=self.values[mask], row_thresholds=selected)


@dataclass(frozen=True)
class DataSource:
    """The table that the scored rows come from, including any training rows."""

    name: str
    row_count: int
    positive_count: int | None  # None unless the target is binary
    feature_names: tuple[str, ...] = ()
    suspected_leaks: tuple[str, ...] = ()  # as in Dataset
    feature_skill: frozendict[str, float] = frozendict()  # as in Dataset
    group_count: int | None = None

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        return cls(
            dataset.name,
            len(dataset.y),
            dataset.positive_count,
            dataset.feature_names,
            dataset.suspected_leaks,
            dataset.feature_skill,
            None if dataset.groups is None else len(np.unique(dataset.groups)),
        )


@dataclass(frozen=True, eq=False)
class PredictionSet:
    source: DataSource
    target: Target
    y_true: TargetValues
    outputs: frozendict[str, ModelOutput]
    row_indices: Integers  # each row's index in the user's table, from 0
    groups: Integers | None = None
    trained: bool = False  # True if evallab fitted the models
    # The uncalibrated model and its calibrated version. The first is never a candidate.
    calibration_pair: tuple[str, str] | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    # Multiplies the variance of every interval and test, in addition to any design effect.
    variance_inflation: float = 1.0
    validation: Validation | None = None  # None unless evallab fitted the models
    fold_indices: Integers | None = None  # under cross-validation, each row's fold
    # Every column of the user's table, unencoded, with one row per row here and a RangeIndex.
    other_columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    outcome_copies: tuple[str, ...] = ()  # outputs that repeat the outcome: never candidates

    @property
    def baseline(self) -> str | None:
        return self.calibration_pair[0] if self.calibration_pair else None

    @property
    def candidates(self) -> list[str]:
        """Return the names of the models that can be recommended."""
        return [name for name in self.outputs if name not in (self.baseline, *self.outcome_copies)]

    def select_rows(self, mask: NDArray[np.bool_] | Integers) -> Self:
        outputs = {name: output.select_rows(mask) for name, output in self.outputs.items()}
        return replace(
            self,
            y_true=self.y_true[mask],
            outputs=frozendict(outputs),
            row_indices=self.row_indices[mask],
            fold_indices=None if self.fold_indices is None else self.fold_indices[mask],
            groups=None if self.groups is None else self.groups[mask],
            other_columns=select_frame_rows(self.other_columns, mask),
        )


def infer_output_kind(values: Floats) -> OutputKind:
    if np.all((values == 0) | (values == 1)):
        return OutputKind.LABELS
    in_unit_interval = values.min() >= 0 and values.max() <= 1
    return OutputKind.PROBABILITIES if in_unit_interval else OutputKind.SCORES


def tabulate_output(name: str, output: ModelOutput, target: Target) -> dict[str, TargetValues]:
    """Return a model's columns, named so that a file of them can be evaluated again."""
    if output.values.ndim == 1:
        return {name: target.decode(output.values)}
    return {f"{name}_{label}": output.values[:, code] for code, label in enumerate(target.classes)}


def get_given_threshold(threshold: ThresholdArgument, model_name: str) -> float | None:
    return threshold.get(model_name) if isinstance(threshold, Mapping) else threshold


def validate_model_count(count: int) -> None:
    if count > MAX_MODELS:
        raise LabError(
            f"{count:,} models exceed the limit of {MAX_MODELS}. "
            f"Name fewer in {format_parameter('scores')}."
        )
