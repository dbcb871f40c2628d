"""The built-in data sets."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from evallab.datasets.builtin import load_builtin_dataset
from evallab.errors import LabError

ROOT = Path(__file__).parents[2]


def test_synthetic_dataset_equals_task_1_data():
    script = runpy.run_path(str(ROOT / "solution" / "data_loader.py"))
    X, y = script["load_patients"]()
    dataset = load_builtin_dataset("synthetic")
    assert_array_equal(dataset.X, X)
    assert_array_equal(dataset.y, y)
    assert dataset.feature_names == script["MEASUREMENTS"]


def test_breast_cancer_positive_class_is_malignant():
    dataset = load_builtin_dataset("breast_cancer")
    assert dataset.X.shape == (569, 30)
    assert (dataset.target.positive, dataset.positive_count) == ("malignant", 212)


def test_unknown_name_raises():
    with pytest.raises(LabError, match=r"'heart'.*synthetic, breast_cancer"):
        load_builtin_dataset("heart")


def test_import_loads_no_scientific_library():
    code = "import sys, evallab.datasets.builtin; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "evallab.datasets.builtin" in modules
    assert not {"numpy", "pandas", "sklearn", "evallab.tables"} & set(modules)
