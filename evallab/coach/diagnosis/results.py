"""Try each diagnosis of a wrong result, the most specific first."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from evallab.coach.diagnosis import arguments, branches, numeric, parts, shapes
from evallab.coach.diagnosis.trials import COMPARISON_ERRORS, Diagnosis, Evidence

type Diagnoser = Callable[[Evidence], Iterator[Diagnosis]]

FORM_DIAGNOSERS = (shapes.diagnose_shape, numeric.diagnose_constant)
VALUE_DIAGNOSERS = (
    numeric.diagnose_formatting,
    branches.diagnose_labels,
    numeric.diagnose_transform,
    arguments.diagnose_arguments,
    parts.diagnose_parts,
    numeric.diagnose_nan,
    branches.diagnose_edge_case,
)


def diagnose_results(
    evidence: Evidence, task_diagnosers: Iterable[Diagnoser] = ()
) -> Diagnosis | None:
    """Return the first diagnosis. `task_diagnosers` run once the results have the right form."""
    for diagnoser in (*FORM_DIAGNOSERS, *task_diagnosers, *VALUE_DIAGNOSERS):
        with np.errstate(all="ignore"), contextlib.suppress(*COMPARISON_ERRORS):
            if diagnosis := next(diagnoser(evidence), None):
                return diagnosis
    return None
