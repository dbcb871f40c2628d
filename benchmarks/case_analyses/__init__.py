"""Sound analyses of a Task 23 case. They read only its given files, and are not handed out.

To add one, add a module that defines `analyze_case(directory: Path) -> Result`. `directory` holds
what `lab.py case` writes. `benchmarks.cases` and the tests run every module of this package.
"""

import numpy as np

# A 1 or 0 for each row of new_patients.csv, in order, and the claim as (cost, low, high).
type Result = tuple[np.ndarray, tuple[float, float, float]]
