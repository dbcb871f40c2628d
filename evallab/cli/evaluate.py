"""`evaluate`: the library's steps, from the command line's inputs to a report."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evallab.cli.evaluate_options import Options, format_command, parse_options
from evallab.datasets.builtin import BUILTIN_DATASETS, load_builtin_dataset
from evallab.errors import LabError
from evallab.parameters import TargetType, validate_applicable
lazy from evallab.datasets.building import build_dataset
lazy from evallab.datasets.dataset import Dataset
lazy from evallab.datasets.prediction_set import PredictionSet
lazy from evallab.datasets.predictions.from_table import build_prediction_set
lazy from evallab.datasets.second_table import build_test_dataset
lazy from evallab.evaluation.results import Evaluation, evaluate_predictions
lazy from evallab.evaluation.subgroups import validate_subgroup_columns
lazy from evallab.modeling.new_rows import (
    encode_new_rows,
    predict_new_rows,
    validate_column_positions,
)
lazy from evallab.modeling.validation import run_validation
lazy from evallab.reporting.report import check_report_directory, write_report
lazy from evallab.reporting.summary import print_summary
lazy from evallab.tables.files import read_table
lazy from evallab.tables.table import Table

GC_THRESHOLD = 200_000  # imports and figures make many objects, and little cyclic garbage


def run_evaluate(lab: Path | None, argv: Sequence[str]) -> int:
    options = parse_options(argv)
    gc.set_threshold(GC_THRESHOLD)
    directory = options.output or (lab or Path.cwd()) / "output"
    if options.predictions:
        predictions = load_prediction_set(options.predictions, options)
        evaluation = evaluate_with_options(predictions, options)
    else:
        known_type = TargetType.BINARY if options.data in BUILTIN_DATASETS else options.target_type
        check_output_directory(options, directory, known_type)  # before a slow read
        dataset = load_dataset(options)
        check_output_directory(options, directory, dataset.target.type)
        evaluation = train_and_evaluate(dataset, options)
    print_summary(evaluation, directory, write_report(evaluation, directory))
    return 0


def train_and_evaluate(dataset: Dataset, options: Options) -> Evaluation:
    """Read every input file before training, so that a fault in one is reported at once."""
    validate_applicable(dataset.target.type, options.given)
    factories = options.build_factories(dataset.target.type)
    time, test, new_rows = None, None, None
    if options.time is not None:
        time = Table(dataset.name, dataset.other_columns).resolve_column(options.time, "time")
    if options.test_data:
        if options.test_data.exists() and options.test_data.samefile(options.data):
            raise LabError("--test-data and --data name the same file, so every row overlaps.")
        table = load_table(options.test_data, options)
        validate_column_positions(dataset, table)
        test = build_test_dataset(dataset, table)
        validate_subgroup_columns(
            Table(test.name, test.other_columns), options.by, test.target.name
        )
    if options.predict:
        # The target may be absent, so a feature's name identifies the sheet and the header.
        header_options = replace(options, target=dataset.feature_names[0])
        new_rows = encode_new_rows(dataset, load_table(options.predict, header_options))
    settings = options.to_training_settings()
    result = run_validation(dataset, factories, settings, time=time, test=test)
    if new_rows is None:
        return evaluate_with_options(result.predictions, options)
    diagnostics = (*result.predictions.diagnostics, *new_rows.diagnostics)
    evaluation = evaluate_with_options(
        replace(result.predictions, diagnostics=diagnostics), options
    )
    frame = predict_new_rows(new_rows, result.models, evaluation.predictions)
    return replace(evaluation, new_predictions=frame)


def check_output_directory(
    options: Options, directory: Path, target_type: TargetType | None = TargetType.BINARY
) -> None:
    """Raise LabError if the results of training would overwrite a file of the user's."""
    check_report_directory(
        directory,
        _list_input_paths(options),
        target_type,
        has_new_predictions=options.predict is not None,
    )


def load_table(path: Path, options: Options) -> Table:
    return read_table(
        path, target=options.target, no_header=options.no_header, encoding=options.encoding
    )


def load_dataset(options: Options) -> Dataset:
    """Return the table that --data names."""
    if options.data in BUILTIN_DATASETS:
        return load_builtin_dataset(options.data)
    if not Path(options.data).exists():
        raise LabError(
            f"--data cannot be {options.data!r}: there is no such file. "
            f"Give a file, or choose from: {', '.join(BUILTIN_DATASETS)}."
        )
    table = load_table(Path(options.data), options)
    if not options.test_data:
        _validate_subgroups(table, options)
    return build_dataset(
        table,
        target=options.target,
        positive=options.positive,
        negative=options.negative,
        drop=[*options.drop, *_list_time_column(table, options)],
        keep=options.keep,
        groups=options.group,
        target_type=options.target_type,
    )


def load_prediction_set(path: Path, options: Options) -> PredictionSet:
    table = load_table(path, options)
    _validate_subgroups(table, options)
    return build_prediction_set(
        table,
        target=options.target,
        scores=options.scores,
        keep=options.keep,
        positive=options.positive,
        negative=options.negative,
        drop=options.drop,
        by=options.by,
        groups=options.group,
        target_type=options.target_type,
        threshold=options.threshold,
        use_case=options.use_case,
        cost_ratio=options.cost_ratio,
    )


def evaluate_with_options(predictions: PredictionSet, options: Options) -> Evaluation:
    """Evaluate `predictions`, and record the command and its input file in the provenance."""
    validate_applicable(predictions.target.type, options.given)
    evaluation = evaluate_predictions(predictions, options.to_evaluation_settings())
    provenance = replace(
        evaluation.provenance,
        command=format_command(options, predictions.target.type),
        input_paths=_list_input_paths(options),
    )
    return replace(evaluation, provenance=provenance)


def _list_input_paths(options: Options) -> tuple[Path, ...]:
    paths = (options.predictions or Path(options.data), options.test_data, options.predict)
    return tuple(path for path in paths if path and path.is_file())


def _validate_subgroups(table: Table, options: Options) -> None:
    validate_subgroup_columns(table, options.by, table.find_column(options.target or "") or "")


def _list_time_column(table: Table, options: Options) -> list[str]:
    """Return the --time column, unless kept: its test values lie outside the training range."""
    if options.time is None:
        return []
    name = table.resolve_column(options.time, "time")
    if name == table.find_column(options.target or ""):
        raise LabError(f"Column {name!r} is the target, so --time cannot name it.")
    return [] if name in map(table.find_column, (*options.keep, *options.drop)) else [name]
