"""Warn of features and identifiers that alone predict the target too well."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from evallab.datasets.dataset import Dataset
from evallab.datasets.features.skill import find_revealed_classes, measure_aucs, measure_skills
from evallab.diagnostics import Diagnostic, Severity
from evallab.parameters import TargetType, format_parameter

LEAKAGE_SKILL = 0.98
MAX_LISTED_FEATURES = 5
MIN_IDENTIFIER_AUC = 0.55
MIN_IDENTIFIER_SKILL = 0.05


def screen_features(dataset: Dataset, keep: Collection[str] = ()) -> Dataset:
    """Return `dataset` with `feature_skill`, `suspected_leaks` and a warning for each leak.

    A feature is a suspected leak if its skill is at least LEAKAGE_SKILL and it is not in `keep`.
    Skill is the ROC AUC for a binary target, and otherwise that of `measure_skills`. A
    feature that reveals one class of a multiclass target is a suspected leak too.
    """
    is_binary = dataset.target.is_binary
    skills, chance_limit = (measure_aucs if is_binary else measure_skills)(dataset)
    findings = {
        name: f"the outcome almost perfectly ({'AUC' if is_binary else 'skill'} {skill:.2f})"
        for name, skill in skills.items()
        if skill >= LEAKAGE_SKILL
    }
    if dataset.target.type is TargetType.MULTICLASS:
        for name, label in find_revealed_classes(dataset, LEAKAGE_SKILL).items():
            findings.setdefault(name, f"the class {label!r} almost perfectly")
    leaks = tuple(name for name in findings if name not in keep)
    diagnostics = [
        Diagnostic(
            "possible_leakage",
            Severity.WARNING,
            f"Possible leak: {name!r} alone predicts {findings[name]}. If it is not known before "
            f"the outcome, leave it out with {format_parameter('drop')}; if it is, confirm that "
            f"with {format_parameter('keep')}.",
        )
        for name in leaks
    ]
    strongest = sorted(skills, key=lambda name: -skills[name])[:MAX_LISTED_FEATURES]
    return replace(
        dataset,
        suspected_leaks=leaks,
        feature_skill=frozendict({n: skills[n] for n in strongest if skills[n] > chance_limit}),
        diagnostics=(*dataset.diagnostics, *diagnostics),
    )


def screen_identifiers(identifiers: Dataset) -> dict[str, Diagnostic]:
    """Return a warning for each column of `identifiers` that predicts the target beyond chance.

    An identifier says nothing about new rows, so any skill comes from the order of the table.
    """
    if identifiers.groups is not None:  # the chance limits assume independent rows
        identifiers = identifiers.select_rows(np.unique(identifiers.groups, return_index=True)[1])
    measurements = [(*measure_skills(identifiers), MIN_IDENTIFIER_SKILL)]
    if identifiers.target.is_binary:  # the ROC AUC is more sensitive to a monotonic trend
        measurements.append((*measure_aucs(identifiers), MIN_IDENTIFIER_AUC))
    return {
        name: Diagnostic(
            "possible_leakage",
            Severity.WARNING,
            f"Possible leak: the identifier {name!r} predicts the outcome, as in a sorted table, "
            f"and the estimators receive it. Withhold it with {format_parameter('drop')}; if it is "
            f"a real feature, confirm that with {format_parameter('keep')}.",
        )
        for skills, chance_limit, min_skill in measurements
        for name, skill in skills.items()
        if skill > max(chance_limit, min_skill)
    }
