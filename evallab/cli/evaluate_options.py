"""The flags of `evaluate` and of the pipeline script. This module imports no scientific library."""

import argparse
import shlex
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from evallab.cli.parser import create_parser, format_flag
from evallab.datasets.builtin import BUILTIN_DATASETS
from evallab.errors import LabError
from evallab.evaluation.settings import EvaluationSettings
from evallab.modeling.settings import (
    CALIBRATION_METHODS,
    DEFAULT_MODELS,
    MODEL_NAMES,
    REGRESSOR_NAMES,
    TrainingSettings,
    select_model_names,
    validate_model_names,
    validate_scheme,
)
from evallab.parameters import (
    INAPPLICABLE_PARAMETERS,
    TargetType,
    UseCase,
    convert_target_type,
    validate_applicable,
)
from evallab.paths import PIPELINE_SCRIPT
lazy from evallab.modeling.builtin_estimators import EstimatorFactory, build_estimator_factories

FILE_OPTIONS = (
    "target",
    "positive",
    "negative",
    "drop",
    "keep",
    "group",
    "by",
    "no_header",
    "encoding",
    "target_type",
)
TRAINING_OPTIONS = ("data", "goal", "test_size", "calibration", "models")
TABLE_OPTIONS = ("time", "test_data", "predict")  # these need --data FILE
COMMAND_ONLY_OPTIONS = ("cv", *TABLE_OPTIONS)  # Task 8's chain has one random split


@dataclass(frozen=True)
class Options:
    """A parsed command line: one field for each flag of the same name."""

    use_case: str = TrainingSettings.use_case
    goal: float = TrainingSettings.goal
    threshold: float | Mapping[str, float] | None = None
    prevalence: float | None = None
    test_size: float = TrainingSettings.test_size
    seed: int = TrainingSettings.seed
    calibration: str | None = TrainingSettings.calibration
    models: tuple[str, ...] = DEFAULT_MODELS
    output: Path | None = None
    data: str = BUILTIN_DATASETS[0]
    predictions: Path | None = None
    scores: tuple[str, ...] = ()
    target: str | None = None
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    no_header: bool = False
    encoding: str | None = None
    cost_ratio: float | None = None
    cv: int | None = None
    time: str | None = None
    test_data: Path | None = None
    predict: Path | None = None
    by: tuple[str, ...] = ()
    useful_difference: float | None = None
    target_type: TargetType | None = None
    given: frozenset[str] = field(default=frozenset(), compare=False)  # the flags that were typed

    def select_models(self, target_type: TargetType) -> Sequence[str]:
        is_default = self.models == DEFAULT_MODELS and "models" not in self.given
        return select_model_names(None if is_default else self.models, target_type)

    def build_factories(self, target_type: TargetType) -> Mapping[str, EstimatorFactory]:
        """Return the estimators to train, by name. Task 8's check substitutes a faster one."""
        return build_estimator_factories(self.select_models(target_type), self.seed)

    def to_training_settings(self) -> TrainingSettings:
        return TrainingSettings(
            **{field.name: getattr(self, field.name) for field in fields(TrainingSettings)}
        )

    def to_evaluation_settings(self) -> EvaluationSettings:
        goal = None if self.predictions else self.goal
        return EvaluationSettings(
            self.use_case,
            self.threshold,
            self.prevalence,
            goal,
            self.seed,
            self.cost_ratio,
            by=self.by,
            useful_difference=self.useful_difference,
        )


# By help section: flag, metavar, type and help. A metavar with "..." takes one or more values.
OPTION_GROUPS: Mapping[str, Sequence[tuple[str, str, type, str]]] = {
    "the evaluation": (
        ("--use-case", "|".join(UseCase), str, "default: screening; with --predictions, balanced"),
        ("--goal", "G", float, f"the recall or precision to aim for (default: {Options.goal})"),
        ("--threshold", "T ...", str, "flag scores at or above this: one value, or NAME=T pairs"),
        ("--cost-ratio", "R", float, "one missed case is as costly as R false alarms"),
        ("--prevalence", "P", float, "the share of positives where the model will be used"),
        ("--useful-difference", "D", float, "the smallest difference between models that matters"),
        ("--test-size", "F", float, f"the share of rows held out (default: {Options.test_size})"),
        ("--seed", "N", int, f"fixes the split, folds and models (default: {Options.seed})"),
        ("--calibration", "|".join(CALIBRATION_METHODS), str, "default: sigmoid (Platt scaling)"),
        (
            "--models",
            "NAME ...",
            str,
            f"from {', '.join(MODEL_NAMES)}; for regression, {', '.join(REGRESSOR_NAMES)} "
            "(default: the first two)",
        ),
        ("--output", "DIR", Path, "where to write the results (default: output)"),
    ),
    "the data (a COLUMN is a name, or with no header a number from 1)": (
        ("--data", "NAME|FILE", str, f"train on {', '.join(BUILTIN_DATASETS)} or FILE"),
        ("--predictions", "FILE", Path, "a table of models' predictions; nothing is trained"),
        ("--scores", "COLUMN ...", str, "the predictions to evaluate (default: all probabilities)"),
        ("--target", "COLUMN", str, "the outcome"),
        ("--target-type", "|".join(TargetType), str, "needed where it cannot be inferred"),
        ("--positive", "LABEL ...", str, "the outcomes that count as positive"),
        ("--negative", "LABEL ...", str, "the outcomes that count as negative"),
        ("--drop", "COLUMN ...", str, "columns to leave out"),
        ("--keep", "COLUMN ...", str, "columns that only look like leaks or identifiers"),
        ("--group", "COLUMN ...", str, "rows that share these values belong together"),
        ("--by", "COLUMN ...", str, "report and test each subgroup of these columns"),
        ("--encoding", "NAME", str, "for a text file not in UTF-8, UTF-16 or Windows-1252"),
        ("--no-header", "", bool, "line 1 is data"),
    ),
    "validation studies (with `evaluate` only)": (
        ("--cv", "K", int, "score every row once, by K-fold cross-validation"),
        ("--time", "COLUMN", str, "test on the latest rows by this date or number"),
        ("--test-data", "FILE", Path, "test on this table, and train on all of --data"),
        ("--predict", "FILE", Path, "score these new rows into new_predictions.csv"),
    ),
}


def parse_options(argv: Sequence[str] | None = None, command: str = "evaluate") -> Options:
    """Return the validated options in `argv`, which defaults to `sys.argv[1:]`."""
    given: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in vars(_create_parser(command).parse_args(argv)).items()
        if value is not None
    }
    typed_names = frozenset(given)
    if "predictions" in given:
        given.setdefault("use_case", EvaluationSettings.use_case)
        reason = "is for training, and --predictions trains nothing"
        _reject_options(given, (*TRAINING_OPTIONS, *COMMAND_ONLY_OPTIONS), reason)
    else:
        _reject_options(given, ["scores"], "goes with --predictions FILE")
        if given.get("data", Options.data) in BUILTIN_DATASETS:
            _reject_options(given, TABLE_OPTIONS, "goes with --data FILE")
            _reject_options(given, FILE_OPTIONS, "goes with --data FILE or --predictions FILE")
    validate_scheme(given)
    if "threshold" in given:
        given["threshold"] = _parse_thresholds(given["threshold"])
    if target_type := convert_target_type(given.get("target_type")):
        given["target_type"] = target_type
        validate_applicable(target_type, typed_names)
    options = Options(**given, given=typed_names)
    options.to_evaluation_settings()  # each settings class validates its fields
    if not options.predictions:
        options.to_training_settings()
        validate_model_names(options.models, options.threshold)
    return options


def _reject_options(given: Container[str], names: Sequence[str], reason: str) -> None:
    for name in names:
        if name in given:
            raise LabError(f"{format_flag(name)} {reason}. Leave it out.")


def parse_pipeline_options(argv: Sequence[str] | None = None, command: str = "") -> Options:
    """Return the options of the pipeline script. Raise LabError for one that it cannot serve."""
    options = parse_options(argv, command)
    for name in COMMAND_ONLY_OPTIONS:
        if getattr(options, name) != getattr(Options, name):
            raise _create_pipeline_error(format_flag(name))
    validate_pipeline_target(options.target_type or TargetType.BINARY)
    if not options.predictions:
        options.select_models(TargetType.BINARY)
    return options


def validate_pipeline_target(target_type: TargetType) -> None:
    if target_type is not TargetType.BINARY:
        raise _create_pipeline_error(f"a {target_type} target")


def _create_pipeline_error(subject: str) -> LabError:
    return LabError(
        f"{PIPELINE_SCRIPT} cannot serve {subject}. Give the same options to: "
        "python3 lab.py evaluate"
    )


def format_command(options: Options, target_type: TargetType = TargetType.BINARY) -> str:
    """Return a command that reproduces a run, quoted for a POSIX shell."""
    words = ["evallab", "evaluate"]
    omitted_names = ("output", "given", *INAPPLICABLE_PARAMETERS[target_type])
    for option in fields(options):
        value, flag = getattr(options, option.name), format_flag(option.name)
        if option.name in omitted_names or (value == option.default and option.name != "use_case"):
            continue
        if isinstance(value, Mapping):
            value = tuple(f"{name}={threshold}" for name, threshold in value.items())
        items = value if isinstance(value, tuple) else () if value is True else (value,)
        arguments = [str(item) for item in items]
        if any(argument.startswith("-") for argument in arguments):  # else parsed as a flag
            words += [f"{flag}={argument}" for argument in arguments]
        else:
            words += [flag, *arguments]
    return shlex.join(words)


def _create_parser(command: str) -> argparse.ArgumentParser:
    parser = create_parser(command, "Evaluate models, and write a report.")
    parser.usage = "%(prog)s [options]"
    for title, options in OPTION_GROUPS.items():
        group = parser.add_argument_group(title)
        for flag, metavar, value_type, text in options:
            keywords: dict[str, Any] = {"metavar": metavar.removesuffix(" ..."), "type": value_type}
            if value_type is bool:
                keywords = {"action": "store_true", "default": None}
            elif metavar.endswith("..."):
                keywords |= {"action": "extend", "nargs": "+"}
            group.add_argument(flag, help=text, **keywords)
    return parser


def _parse_thresholds(words: Sequence[str]) -> float | dict[str, float]:
    try:
        if len(words) == 1 and "=" not in words[0]:
            return float(words[0])
        return {name: float(value) for name, value in (word.rsplit("=", 1) for word in words)}
    except ValueError:
        raise LabError(
            f"--threshold cannot be {' '.join(words)!r}. Give one number, such as 0.2, or "
            "NAME=T pairs."
        ) from None
