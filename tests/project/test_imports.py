"""The import rules of docs/architecture.md, and the declared dependencies."""

import ast
import shutil
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions

import grimp
import pytest
from labs import ROOT, run_python
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from evallab.cli.bootstrap import read_requirements
from evallab.coach.tasks import list_tasks

SCRIPTS = list(dict.fromkeys(task.solution for task in list_tasks(ROOT)))
SCRIPT_NAMES = [script.stem for script in SCRIPTS]
PACKAGE = ROOT / "evallab"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
LINT_IMPORTS = "from importlinter.cli import lint_imports_command; lint_imports_command()"


def list_imports(path):
    """Return the dotted names that a file imports: `from a.b import c` gives "a.b.c"."""
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            prefix = "evallab" if node.level else node.module
            names |= {f"{prefix}.{alias.name}" for alias in node.names}
    return names


def list_imported_packages(paths):
    return {name.split(".")[0] for path in paths for name in list_imports(path)}


def run_import_linter(directory):
    return run_python("-c", LINT_IMPORTS, "--no-cache", cwd=directory, PYTHONPATH=str(directory))


def test_import_contracts_hold():
    result = run_import_linter(ROOT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_import_contracts_detect_every_kind_of_violation(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "evallab", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    violations = {
        "stats/lazy_import": "lazy from evallab.cli.main import main",
        "tables/type_only_import": "if TYPE_CHECKING:\n    import evallab.cli.main",
        "datasets/local_import": "def load():\n    import evallab.cli.main",
        "unlisted_module": "",
    }
    cycle = {
        "stats/cycle_a": "lazy import evallab.stats.cycle_b",
        "stats/cycle_b": "lazy import evallab.stats.cycle_a",
    }
    for module, source in (violations | cycle).items():
        (tmp_path / "evallab" / f"{module}.py").write_text(source + "\n")
    result = run_import_linter(tmp_path)
    assert result.returncode == 1
    for module in violations:
        assert f"evallab.{module.replace('/', '.')}" in result.stdout
    assert ".cycle_a" in result.stdout


def test_module_graph_is_acyclic():
    """The contracts compare siblings, and would miss a cycle through a package's __init__.py."""
    graph = grimp.build_graph("evallab", cache_dir=None)
    edges = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(edges).static_order())  # raises CycleError
    assert order.index("evallab.errors") < order.index("evallab.cli.main")


@pytest.mark.parametrize("script", SCRIPTS, ids=SCRIPT_NAMES)
def test_script_imports_only_predecessors_and_scientific_libraries(script):
    is_elective = script.parent.name == "electives"
    predecessors = [] if is_elective else SCRIPT_NAMES[: SCRIPT_NAMES.index(script.stem)]
    allowed = {"evallab", "sklearn", "numpy", "scipy", "matplotlib", *predecessors}
    assert list_imported_packages([script]) - sys.stdlib_module_names <= allowed


@pytest.mark.parametrize("script", SCRIPTS, ids=SCRIPT_NAMES)
def test_script_imports_only_evallab_and_evallab_learner(script):
    public_names = {"evallab", "evallab.evaluate", "evallab.run", "evallab.task"}
    names = {name for name in list_imports(script) if name.split(".")[0] == "evallab"}
    assert "evallab.task" in names
    assert {name for name in names - public_names if name.split(".")[1] != "learner"} == set()


def test_package_imports_no_script():
    packages = list_imported_packages(PACKAGE.rglob("*.py"))
    assert "numpy" in packages
    assert not packages & {*SCRIPT_NAMES, "solution", "electives"}


def find_script_loading(path):
    """Return the names in a file by which it could locate or execute a task script."""
    names = list_imports(path)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            names.add(ast.unparse(node))
    loaders = ("exec", "eval", "__import__", "runpy", "importlib.import_module", "importlib.util")
    loaders += ("sys.path", "sys.modules", "evallab.paths.get_bundled_lab")
    return {name for name in names for loader in loaders if f"{name}.".startswith(f"{loader}.")}


def test_layers_below_coach_load_no_script():
    layers = PYPROJECT["tool"]["importlinter"]["contracts"][0]["layers"]
    upper_layers = {"__init__.py", *layers[: layers.index("coach") + 1]}
    assert "exec" in find_script_loading(PACKAGE / "coach" / "scripts.py")
    violations = {
        path: names
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] not in upper_layers
        and (names := find_script_loading(path))
    }
    assert violations == {}


def test_stats_does_no_io():
    packages = list_imported_packages((PACKAGE / "stats").rglob("*.py"))
    assert "numpy" in packages
    assert not packages & {"pathlib", "matplotlib", "pandas", "os"}


def test_runtime_dependencies_are_exactly_the_imported_libraries():
    distributions = packages_distributions()
    packages = list_imported_packages(PACKAGE.rglob("*.py")) - sys.stdlib_module_names - {"evallab"}
    imported = {canonicalize_name(name) for package in packages for name in distributions[package]}
    declared = {canonicalize_name(Requirement(line).name) for line in read_requirements(ROOT, [])}
    assert imported == declared


def test_first_seven_tasks_do_not_import_pandas():
    code = "import sys, statistical_comparison, metric_selector; print('pandas' in sys.modules)"
    result = run_python("-c", code, cwd=ROOT / "solution", PYTHONPATH=str(ROOT))
    assert result.stdout.strip() == "False", result.stderr
