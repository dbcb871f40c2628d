"""Work that the fork server does once, and that each worker would otherwise repeat."""

import ctypes
import sys
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binom
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

from evallab.modeling.cross_fitting import get_threadpool_controller
from evallab.modeling.settings import CALIBRATION_METHODS

MADV_COLLAPSE = 25  # from the kernel's asm-generic/mman-common.h


def fill_library_caches() -> None:
    """Call the libraries as answers do.

    A first call scans for plugins, fonts and shared objects. The next ones specialise the bytecode,
    which in a worker would copy each page that holds it.
    """
    X, y = np.arange(80.0).reshape(40, 2) % 7, np.arange(40) % 2
    with warnings.catch_warnings(action="ignore"):
        for method in CALIBRATION_METHODS:
            train_test_split(X, y, stratify=y, random_state=0)
            model = CalibratedClassifierCV(GaussianNB(), method=method, cv=2, ensemble=False)
            precision_recall_curve(y, model.fit(X, y).predict_proba(X)[:, 1])
            binom.cdf(1, 2, 0.5)
            Figure().add_axes((0, 0, 1, 1)).plot([0, 1])
            get_threadpool_controller().limit(limits=1)


def use_huge_pages() -> None:
    """Move the heap to 2 MB pages, so that a fork copies and frees fewer page table entries.

    This is advice: a kernel before 6.1, or one without huge pages, rejects it and changes nothing.
    """
    if sys.platform != "linux":
        return
    madvise = ctypes.CDLL(None).madvise
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, _, _, _, *name = line.split()
        if permissions == b"rw-p" and (not name or name[0].startswith((b"[heap", b"[anon"))):
            start, stop = (int(address, 16) for address in addresses.split(b"-"))
            madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), MADV_COLLAPSE)
