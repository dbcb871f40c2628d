"""Type aliases for the arrays of the task scripts and the library."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

Features = Floats  # shape (rows, features)
Labels = Integers  # shape (rows,): 1 is positive (ill), 0 is negative (healthy)
Probabilities = Floats  # shape (rows,): the predicted probability of the positive class
Folds = list[tuple[Integers, Integers]]  # for each fold, the rows to fit on and the rows held out
TargetValues = NDArray[Any]  # shape (rows,): integer class codes, or a continuous target's floats
