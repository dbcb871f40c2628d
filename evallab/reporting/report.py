"""Write an Evaluation's files into a directory, replacing those of the previous run."""

import contextlib
import json
from collections.abc import Collection
from pathlib import Path

from evallab.evaluation.results import Evaluation
from evallab.parameters import TargetType
from evallab.reporting.csv_files import encode_frame_csv, encode_metrics_csv, encode_predictions_csv
from evallab.reporting.encoding import encode_json
from evallab.reporting.figure_specs import FIGURES, render_figures
from evallab.reporting.html_report import render_report
from evallab.reporting.output_directory import OutputDirectory, read_manifest
from evallab.reporting.panels import ReliabilityDrawer
from evallab.reporting.serialization import list_report_files, serialize_evaluation


def check_report_directory(
    directory: Path,
    input_paths: Collection[Path] = (),
    target_type: TargetType | None = TargetType.BINARY,
    *,
    has_new_predictions: bool = False,
) -> None:
    """Raise, before models are trained, the error that `write_report` would raise afterwards.

    Without a `target_type`, check only the files that every report has.
    """
    names = _list_possible_files(target_type)
    if has_new_predictions:
        names.append("new_predictions.csv")
    _open_directory(directory, input_paths).check_writable(names)


def write_report(
    evaluation: Evaluation, directory: Path, draw_reliability: ReliabilityDrawer | None = None
) -> Path | None:
    """Write the files that results.json lists. Return the backup directory, if one was needed."""
    figures = render_figures(evaluation, draw_reliability)
    files = {name: content for figure in figures for name, content in figure.files.items()}
    if evaluation.predictions.trained:
        files["predictions.csv"] = encode_predictions_csv(evaluation.predictions)
    if evaluation.new_predictions is not None:
        files["new_predictions.csv"] = encode_frame_csv(evaluation.new_predictions)
    files["metrics.csv"] = encode_metrics_csv(evaluation)
    files["report.html"] = render_report(evaluation, figures)
    files["results.json"] = encode_json(serialize_evaluation(evaluation))
    return _open_directory(directory, evaluation.provenance.input_paths).write_files(files)


def _list_possible_files(target_type: TargetType | None) -> list[str]:
    png_names = [each.file_name for each in FIGURES[target_type]] if target_type else []
    return [*list_report_files(png_names), "predictions.csv"]


def _open_directory(directory: Path, input_paths: Collection[Path]) -> OutputDirectory:
    return OutputDirectory(directory, "report", input_paths, _list_unverified_files(directory))


def _list_unverified_files(directory: Path) -> list[str]:
    """Return the files of an earlier run that left no digests, as version 1 did."""
    manifest, names = read_manifest(directory), []
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        results = json.loads((directory / "results.json").read_bytes())
        if "results.json" not in manifest and results["format_version"] == 1:
            possible = {name for each in TargetType for name in _list_possible_files(each)}
            names = [name for name in results["files"] if name in possible]
    # Version 1 left predictions.csv unlisted once it had been the input of a later run.
    with contextlib.suppress(OSError), (directory / "predictions.csv").open("rb") as file:
        if file.readline(100).startswith(b"row,y_true,logistic,logistic_calibrated"):
            names.append("predictions.csv")
    return [name for name in names if name not in manifest]
