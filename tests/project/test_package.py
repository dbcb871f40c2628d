"""Installing the package, and setting a lab up on a Python that has nothing."""

import json
import os
import zipfile

import pytest
from labs import ROOT, run_python
from packaging.requirements import Requirement

from evallab.cli import bootstrap
from evallab.cli.bootstrap import are_requirements_met, read_requirements, select_extras


@pytest.mark.slow
def test_wheel_runs_evaluate_and_init_without_checkout(tmp_path):
    assert (
        run_python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT).returncode
        == 0
    )
    site, work = tmp_path / "site", tmp_path / "work"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    work.mkdir()
    assert "evallab = evallab.cli.main:main" in next(site.glob("*/entry_points.txt")).read_text()
    main = (
        f"import evallab.cli.main as cli; assert cli.__file__.startswith({str(site)!r}); cli.main()"
    )

    def run_evallab(*arguments):
        return run_python("-c", main, *arguments, cwd=work, PYTHONPATH=str(site))

    assert run_evallab("evaluate", "--models", "logistic").returncode == 0
    assert json.loads((work / "output" / "results.json").read_text())["data"]["rows"] == 1000
    assert "evallab init DIR" in run_evallab("check").stderr
    assert run_evallab("init", "lab").returncode == 0
    assert run_python("-S", "lab.py", "hint", 17, cwd=work / "lab").returncode == 0
    assert "Task 1: not started" in run_python("data_loader.py", cwd=work / "lab").stdout


@pytest.mark.slow
def test_failed_install_reports_cause_and_writes_no_stamp(lab):
    (lab / ".venv").mkdir()  # as an interrupted set-up leaves it
    offline = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull, "PIP_FIND_LINKS": ""}
    result = run_python("-S", "lab.py", "check", cwd=lab, **offline)
    notice, advice, cause = result.stderr.splitlines()
    assert result.returncode == 1
    assert "Installing" in notice
    assert "Could not install the libraries" in advice
    assert cause.lower().startswith("error")
    assert not (lab / ".venv" / "installed.txt").exists()


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("pytest", True),
        ("pytest[dev] >= 1, != 2.*", True),
        ("pytest<1", False),
        ("pytest>=1000", False),
        ("not-an-installed-library>=1", False),
        ("not-an-installed-library; python_version < '3'", True),
    ],
)
def test_requirements_are_compared_with_installed_versions(requirement, expected):
    assert are_requirements_met([requirement]) is expected


def test_requirements_are_verified_again_only_after_a_change(lab, tmp_path, monkeypatch):
    verifications = []

    def record_verification(requirements):
        verifications.append(requirements)
        return True

    def count_verifications():
        assert bootstrap._run_with_libraries(lab, ["check"]) == 0
        return len(verifications)

    monkeypatch.setattr(bootstrap, "are_requirements_met", record_verification)
    monkeypatch.setattr(bootstrap, "dispatch_command", lambda *_: 0)
    (distribution := tmp_path / "site" / "numpy-2.6.0.dist-info").mkdir(parents=True)
    monkeypatch.syspath_prepend(distribution.parent)
    (lab / ".evallab").mkdir(exist_ok=True)
    assert [count_verifications(), count_verifications()] == [1, 1]
    distribution.rename(distribution.with_name("numpy-1.0.dist-info"))
    assert [count_verifications(), count_verifications()] == [2, 2]
    with (lab / "pyproject.toml").open("a") as file:
        file.write("\n")
    assert count_verifications() == 3


def test_test_libraries_are_required_only_for_project_tests(lab):
    def list_names(root, *argv):
        requirements = read_requirements(root, select_extras(root, argv))
        return {Requirement(line).name for line in requirements}

    assert {"pytest", "hypothesis"} <= list_names(ROOT, "test")
    for names in (list_names(ROOT), list_names(ROOT, "run"), list_names(lab, "test")):
        assert names & {"pytest", "hypothesis"} == {"pytest"}
