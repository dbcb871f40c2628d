"""Build RawDatasets from the caller's X and y, with the same checks as a file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import _safe_indexing  # public, despite the underscore

from evallab.arrays import Floats
from evallab.datasets.arguments import convert_to_series, validate_row_alignment
from evallab.datasets.building import build_dataset
from evallab.datasets.dataset import Dataset
from evallab.datasets.features.encoding import infer_column
from evallab.datasets.features.leakage import screen_identifiers
from evallab.datasets.second_table import build_test_dataset
from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.modeling.raw_dataset import FINGERPRINT_NAME, RawDataset, align_columns, drop_columns
from evallab.parameters import TargetType
from evallab.tables.frames import convert_frame, convert_to_pandas
from evallab.tables.table import MAX_COLUMNS, Table
from evallab.text import format_items

MAX_DENSE_CELL_COUNT = 20_000_000
# The other diagnostics of a table describe its encoding, which the estimators never receive.
APPLICABLE_CODES = frozenset(
    {"target_encoded", "missing_outcomes", "unassigned_labels", "many_rows_dropped"}
    | {"rows_grouped", "missing_groups", "groups_inferred", "repeated_identifier"}
    | {"possible_leakage", "dominant_outcome", "features_often_missing"}
)


@dataclass(frozen=True, eq=False)
class UserRows:
    """`X`, and the arguments that have one value per row of it: "y", "groups", "time" and so on.

    "time" may instead be the name of a column of `X`.
    """

    X: Any
    columns: Mapping[str, Any] = field(default_factory=dict)
    suffix: str = ""  # of the parameters' names, as in X_test and y_test

    @property
    def name(self) -> str:
        return f"X{self.suffix}"


@dataclass(frozen=True, eq=False)
class UserData:
    dataset: RawDataset
    test: RawDataset | None
    column_names: frozendict[str, str]  # each key of UserRows.columns, as in `other_columns`
    feature_names: tuple[str, ...]  # the columns that the estimators receive
    dropped_names: tuple[str, ...]
    labels: NDArray[Any]  # the caller's label for each class code


def convert_user_data(
    rows: UserRows,
    test_rows: UserRows | None,
    positive: Sequence[object],
    drop: Sequence[str],
    keep: Sequence[str],
    target_type: TargetType | None,
) -> UserData:
    time_name = rows.columns.get("time")
    if isinstance(time_name, str):
        rows = replace(rows, columns={k: v for k, v in rows.columns.items() if k != "time"})
    features, columns, diagnostics = _read_rows(rows)
    if drop and not hasattr(rows.X, "columns"):
        raise LabError("drop names columns, so X must be a DataFrame. Remove them from the array.")
    dropped = tuple(features.resolve_column(name, "drop") for name in drop)
    kept = [features.resolve_column(name, "keep") for name in keep]
    column_names = _assign_column_names(rows, features)
    if isinstance(time_name, str):
        time_name = features.resolve_column(time_name, "time")
        # As with a file: the column's test values lie outside the training range.
        if hasattr(rows.X, "columns") and time_name not in (*kept, *dropped):
            dropped += (time_name,)
    names = [name for name in features.column_names if name not in dropped]
    is_feature = {name: _classify_column(features, name, name in kept) for name in names}
    unreadable = [name for name, result in is_feature.items() if result is None]
    has_fingerprint = not any(is_feature.values())

    def build_table(part: UserRows, features: Table, columns: Mapping[str, pd.Series]) -> Table:
        added = {column_names[key]: each.reset_index(drop=True) for key, each in columns.items()}
        if has_fingerprint:
            added[FINGERPRINT_NAME] = pd.Series(_compute_fingerprints(part.X))
        return Table(part.name, pd.concat([features.frame, pd.DataFrame(added)], axis="columns"))

    table = build_table(rows, features, columns)
    extra_names = [name for key, name in column_names.items() if key not in ("y", "groups")]
    if isinstance(time_name, str):
        column_names["time"] = time_name
    dataset = build_dataset(
        table,
        target=column_names["y"],
        positive=positive,
        drop=[*dropped, *unreadable, *extra_names],
        keep=[name for name in kept if name not in unreadable]
        + [FINGERPRINT_NAME] * has_fingerprint,
        groups=column_names.get("groups"),
        target_type=target_type,
    )
    if unreadable or not names:
        subject = format_items(unreadable) if names else "X, which is not a table of columns"
        message = f"The checks for leaks and identifiers skipped {subject}."
        diagnostics.append(Diagnostic("columns_not_screened", Severity.INFO, message))
    dataset = _screen_identifiers(dataset, [name for name in names if name not in kept])
    test, X = None, drop_columns(rows.X, dropped)
    if test_rows is not None:
        test_features, test_columns, test_diagnostics = _read_rows(test_rows)
        encoded = build_test_dataset(dataset, build_table(test_rows, test_features, test_columns))
        test = _attach_input(
            encoded, align_columns(drop_columns(test_rows.X, dropped), X), test_diagnostics
        )
    return UserData(
        _attach_input(dataset, X, diagnostics),
        test,
        frozendict(column_names),
        tuple(names),
        dropped,
        _get_class_labels(rows.columns["y"], dataset),
    )


def _read_rows(rows: UserRows) -> tuple[Table, dict[str, pd.Series], list[Diagnostic]]:
    arguments = {key + rows.suffix: values for key, values in rows.columns.items()}
    columns = {
        key: convert_to_series(each, key + rows.suffix) for key, each in rows.columns.items()
    }
    diagnostics = validate_row_alignment({rows.name: rows.X, **arguments})
    if not len(columns["y"]):
        raise LabError(f"{rows.name} has no rows.")
    frame = _convert_to_frame(rows.X, rows.name)
    if frame is None:
        return Table(rows.name, pd.DataFrame(index=range(len(columns["y"])))), columns, diagnostics
    return convert_frame(frame, rows.name), columns, diagnostics


def _convert_to_frame(X: Any, name: str) -> pd.DataFrame | None:
    """Return `X` as a table, or None for texts, images and very wide or large sparse matrices."""
    X = convert_to_pandas(X)
    if X is None or isinstance(X, str | bytes | Mapping | set):
        raise LabError(f"{name} must be a DataFrame, array or list; got {type(X).__name__}.")
    if not hasattr(X, "shape"):
        X = np.array(X, dtype=object)
    if len(X.shape) != 2 or X.shape[1] > MAX_COLUMNS:
        return None
    if sparse.issparse(X):
        if X.shape[0] * X.shape[1] > MAX_DENSE_CELL_COUNT:
            return None
        X = X.toarray()
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(np.asarray(X), columns=[f"x{index}" for index in range(X.shape[1])])


def _assign_column_names(rows: UserRows, features: Table) -> dict[str, str]:
    """Name each per-row argument as its Series is named, unless that name is taken."""
    names: dict[str, str] = {}
    for key, values in rows.columns.items():
        own_name = getattr(values, "name", None)
        names[key] = next(
            name
            for name in (own_name, key, f"{key} (argument)")
            if isinstance(name, str) and name.strip()
            if not features.find_column(name) and name not in names.values()
        )
    return names


def _classify_column(features: Table, name: str, is_kept: bool) -> bool | None:
    """Return whether a column is encoded as a feature, or None if it cannot be read."""
    try:
        return infer_column(features, name, is_kept).is_feature
    except LabError:  # such as ambiguous dates, which the caller's Pipeline may parse itself
        return None


def _compute_fingerprints(X: Any) -> Floats:
    """Return one number per row, equal for equal rows."""
    X = convert_to_pandas(X)
    if sparse.issparse(X):
        return np.asarray(X @ np.random.default_rng(0).random(X.shape[1]))
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        keys = [row.tobytes() for row in X.astype(float)]
    else:
        keys = [repr(row).encode() for row in np.array(X, dtype=object).tolist()]
    return np.asarray(pd.util.hash_array(np.array(keys, dtype=object)) / 2.0**64)


def _screen_identifiers(dataset: Dataset, names: Collection[str]) -> Dataset:
    """Screen the numeric identifiers too: unlike the built-in models, estimators receive them."""
    unscreened = set(names) - set(dataset.feature_names)
    known = dataset.schema.identifier_names if dataset.schema else ()
    identifiers = [name for name in known if name in unscreened]
    if not identifiers:
        return dataset
    values = dataset.other_columns[identifiers].apply(pd.to_numeric, errors="coerce")
    X = values.to_numpy(dtype=float, na_value=np.nan)
    leaks = screen_identifiers(
        replace(dataset, X=X, feature_names=tuple(identifiers), categorical_indices=())
    )
    return replace(
        dataset,
        suspected_leaks=(*dataset.suspected_leaks, *leaks),
        diagnostics=(*dataset.diagnostics, *leaks.values()),
    )


def _attach_input(dataset: Dataset, X: Any, diagnostics: Sequence[Diagnostic]) -> RawDataset:
    applicable = (each for each in dataset.diagnostics if each.code in APPLICABLE_CODES)
    fields = vars(replace(dataset, diagnostics=(*applicable, *diagnostics)))
    X = X.tocsr() if sparse.issparse(X) else X  # the other formats cannot select rows
    return RawDataset(**fields, raw_X=_safe_indexing(X, dataset.row_indices))


def _get_class_labels(y: Any, dataset: Dataset) -> NDArray[Any]:
    """Return the caller's label for each class code; or 0 and 1 if a class has several."""
    values = np.asarray(convert_to_pandas(y), dtype=object).ravel()[dataset.row_indices]
    labels = [pd.unique(values[dataset.y == code]) for code in range(len(dataset.target.classes))]
    if dataset.target.is_binary and any(len(each) > 1 for each in labels):
        return np.array([0, 1])
    return np.array([each[0] for each in labels])
