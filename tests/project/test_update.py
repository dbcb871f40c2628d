"""`update`, and the migration of version 1 scripts. version_1/ holds them as they were released."""

import ast
import codecs
import csv
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from labs import run_python

import evallab.learner
from evallab.cli.main import dispatch_command
from evallab.coach.checking import iter_verdicts
from evallab.coach.judge import judge_script
from evallab.coach.source import PLACEHOLDER, generate_starter, parse_functions
from evallab.coach.static_checks import run_static_checks
from evallab.coach.tasks import find_task, list_tasks
from evallab.coach.updating.migration import SUCCESSORS, migrate_file, migrate_source
from evallab.coach.updating.syntax import find_bindings, rename_globals
from evallab.coach.updating.update import update_lab
from evallab.coach.verdict import FailureKind, Status
from evallab.errors import LabError

FIXTURES = Path(__file__).with_name("version_1")
VERSION_1 = {
    path.relative_to(FIXTURES).with_suffix("").as_posix(): path.read_text(encoding="utf-8")
    for path in sorted(FIXTURES.rglob("*.py.txt"))
}
SPLIT, ELECTIVE = "data_loader.py", "electives/beyond_accuracy.py"
SPLIT_ANSWER = "return train_test_split(X, y, test_size=test_size, stratify=y, random_state=seed)"
CUSTOMIZED = (
    generate_starter(VERSION_1[SPLIT])
    .replace('"""Task 1:', '# Header note, café\n"""Task 1:')
    .replace("Run it:", "Docstring note\nRun it:")
    .replace(
        "from pathlib import Path", "from pathlib import Path\nimport math as m  # import note"
    )
    .replace("from evallab import run, task", "from evallab import run, task\nimport my_helpers")
    .replace(
        "# @task marks",
        "# Constant note\nSCALE = m.floor(1.5)\n\n\nclass Box:\n    size = SCALE\n\n\n"
        "def save_output(value):\n    say('saving')\n    return value * Box.size\n\n\n"
        "# @task marks",
    )
    .replace(
        PLACEHOLDER,
        "# Gap note\n    from evallab.stats.counts import count as tally\n"
        "    save = my_helpers.identity(save_output(seed))  # trailing note\n"
        "    assert tally(y, y)[1] == 0\n"
        "    return train_test_split(X, y, test_size=test_size, stratify=y, random_state=save)\n"
        "    # Final note",
    )
)
HELPER = (
    "from evallab.report.terminal import say\n\n\ndef identity(x):\n    say('')\n    return x\n"
)


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_script(lab, script=SPLIT):
    return (lab / script).read_text(encoding="utf-8")


def fill_split_gap(code=SPLIT_ANSWER):
    return generate_starter(VERSION_1[SPLIT]).replace(PLACEHOLDER, code)


def assert_task_passes(lab, number=1):
    """Check a task in this process, which is faster than a worker."""
    task = find_task(lab, number)
    try:
        verdict = run_static_checks(task, task.path) or judge_script(task, task.path, 0)
    finally:
        sys.modules.pop("my_helpers", None)
    assert verdict.status == Status.PASSED, str(verdict)


def assert_idempotent(lab, old_path):
    before = read_files(lab)
    assert update_lab(lab, old_path).written == update_lab(lab, lab).written == []
    assert read_files(lab) == before


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old lab"


def test_all_version_1_answers_pass_after_update(lab, old):
    before = read_files(write_files(old, VERSION_1))
    report = update_lab(lab, old)
    assert (report.not_carried, report.overwritten, report.backups) == ([], [], [])
    assert sorted(name for name, _ in report.carried) == sorted(VERSION_1)
    assert read_files(old) == before
    assert_idempotent(lab, old)
    for verdict in iter_verdicts([find_task(lab, number) for number in range(1, 18)], fresh=True):
        assert verdict.status == Status.PASSED, str(verdict)


def test_untouched_version_1_starters_become_current_starters(lab):
    expected = {task.script: task.path.read_bytes() for task in list_tasks(lab)}
    write_files(lab, {name: generate_starter(source) for name, source in VERSION_1.items()})
    report = update_lab(lab, lab)
    assert (report.carried, report.not_carried) == ([], [])
    assert {script: (lab / script).read_bytes() for script in expected} == expected


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n    ", "\n\t").encode(),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    ],
    ids=["utf-8", "bom-crlf", "tabs", "latin-1"],
)
def test_own_code_comments_and_imports_are_carried(lab, old, encode):
    write_files(old, {SPLIT: encode(CUSTOMIZED), "my_helpers.py": encode(HELPER)})
    report = update_lab(lab, old)
    source = read_script(lab)
    assert report.not_carried == []
    for kind in ("Header", "Docstring", "import", "Constant", "Gap", "trailing", "Final"):
        assert source.count(f"# {kind} note") == 1
    assert "café" in source
    assert "print_wrapped('saving')" in source
    assert "save = my_helpers.identity(my_save_output(seed))" in source
    assert_idempotent(lab, old)
    assert_task_passes(lab)


@pytest.mark.parametrize("prefix", ["", "my lab/"])
def test_zip_is_read_without_entries_outside_it(lab, tmp_path, prefix):
    with zipfile.ZipFile(tmp_path / "submission.zip", "w") as archive:
        archive.writestr(prefix + SPLIT, CUSTOMIZED)
        archive.writestr(prefix + "my_helpers.py", HELPER)
        archive.writestr(prefix + "../outside.py", "")
    assert update_lab(lab, tmp_path / "submission.zip").written == [SPLIT, "my_helpers.py"]
    assert_task_passes(lab)


def test_in_place_update_backs_up_the_original(lab):
    write_files(lab, {SPLIT: CUSTOMIZED, "my_helpers.py": HELPER})
    backups = dict(update_lab(lab, lab).backups)
    assert {name: read_script(lab, copy) for name, copy in backups.items()} == {
        SPLIT: CUSTOMIZED,
        "my_helpers.py": HELPER,
    }
    assert_idempotent(lab, lab)
    assert_task_passes(lab)


@pytest.mark.parametrize("extra_step", ["", "    # Step 9: an added step.\n"])
def test_fix_to_current_lab_replaces_docstring_and_steps(lab, old, extra_step):
    shutil.copytree(lab, old)
    solution = read_script(lab, f"solution/{SPLIT}")
    function = parse_functions(solution)["split_data"]
    last_line = solution.split("\n")[function.end_lineno - 1]
    write_files(old, {SPLIT: solution.replace(last_line, f"    # My note\n{last_line}")})
    fixed = solution.replace("# Step 1:", "# Step 1: REVISED").replace(
        '    """Return', '    """Give'
    )
    write_files(lab, {f"solution/{SPLIT}": fixed.replace(last_line, extra_step + last_line)})
    write_files(lab, {SPLIT: generate_starter(read_script(lab, f"solution/{SPLIT}"))})
    assert update_lab(lab, old).not_carried == []
    source = read_script(lab)
    assert ast.unparse(ast.parse(source)) == ast.unparse(ast.parse(fixed))
    assert source.count("# Step 1:") == source.count("REVISED") == source.count("# My note") == 1
    assert extra_step in source
    assert_idempotent(lab, old)


def test_provided_code_that_the_starter_dropped_is_carried_if_used(lab, old):
    write_files(old, {SPLIT: fill_split_gap(f"load_patients()\n    {SPLIT_ANSWER}")})
    solution = read_script(lab, f"solution/{SPLIT}").replace("load_patients", "load_rows")
    write_files(lab, {f"solution/{SPLIT}": solution, SPLIT: generate_starter(solution)})
    update_lab(lab, old)
    assert {"load_rows", "load_patients"} <= parse_functions(read_script(lab)).keys()


def test_work_in_this_lab_is_kept_or_reported(lab, old):
    solution = read_script(lab, f"solution/{ELECTIVE}") + "\n\nMINE = 1\n"
    current = read_script(lab).replace(PLACEHOLDER, "return None") + "\n\nKEPT = 1\n"
    write_files(lab, {ELECTIVE: solution, SPLIT: current})
    write_files(old, {ELECTIVE: generate_starter(VERSION_1[ELECTIVE]), SPLIT: fill_split_gap()})
    report = update_lab(lab, old)
    assert read_script(lab, ELECTIVE) == solution
    assert SPLIT_ANSWER in read_script(lab)
    assert "KEPT = 1" in read_script(lab)
    assert report.overwritten == [(SPLIT, "split_data()")]
    assert read_script(lab, dict(report.backups)[SPLIT]) == current


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (fill_split_gap().replace("    X, y = load_patients()", "    X, y = 1, 2"), "main()"),
        (fill_split_gap("return ("), "syntax error on line"),
        (
            fill_split_gap("plates()").replace(
                "from pathlib", "from evallab.report.panels import plates\nfrom pathlib"
            ),
            "evallab.report.panels.plates",
        ),
    ],
    ids=["main", "syntax", "removed"],
)
def test_omission_is_reported_with_a_copy(lab, old, source, expected):
    ((name, description),) = update_lab(lab, write_files(old, {SPLIT: source})).not_carried
    assert name == SPLIT
    assert expected in description
    assert read_script(lab, description.split()[-1]) == source
    assert update_lab(lab, old).written == []


@pytest.mark.parametrize(
    "definition",
    [
        f"def split_data(X, y, test_size=0.3, seed=42): {SPLIT_ANSWER}",
        f"def split_data(X, y, test_size=0.3, seed=42, extra=1):\n  # Note\n  assert extra\n  {SPLIT_ANSWER}",  # noqa: E501
    ],
    ids=["one-line", "no-docstring"],
)
def test_rewritten_gap_keeps_its_signature(lab, old, definition):
    imports = "from __future__ import annotations\nfrom sklearn.model_selection import *"
    update_lab(lab, write_files(old, {SPLIT: f"{imports}\nA = 1; B = 2\n{definition}"}))
    assert read_script(lab).count("B = 2") == 1
    assert_idempotent(lab, old)
    assert_task_passes(lab)


def test_progress_and_case_are_carried(lab, old):
    state = {".evallab/hints-1.json": "2", ".evallab/quiz-1.json": "[1]", "case/answers.md": "A"}
    ignored = {".evallab/hints-2.json": "1", ".evallab/verdict-1.json": "[]", "notes.txt": ""}
    write_files(old, {SPLIT: fill_split_gap(), "venv/pyvenv.cfg": "", "venv/a.py": ""})
    write_files(lab, {".evallab/hints-2.json": "3"})
    report = update_lab(lab, write_files(old, state | ignored))
    assert sorted(report.written) == sorted([SPLIT, *state])
    assert {name: read_script(lab, name) for name in state} == state
    assert [name for name, _ in report.not_carried] == ["notes.txt"]


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "does not exist"), ("file.zip", "readable zip"), ("", "is not a lab")],
)
def test_bad_old_lab_is_refused(lab, old, name, message):
    write_files(old, {"file.zip": "text"})
    with pytest.raises(LabError, match=message):
        update_lab(lab, old / name)


def test_command_lists_what_it_carried(lab, old, capsys):
    write_files(old, {SPLIT: fill_split_gap()})
    assert dispatch_command(lab, ["update", str(old)]) == 0
    assert f"Carried:\n  {SPLIT}: split_data()\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    "command",
    [
        [SPLIT],
        ["metrics_calculator.py"],  # a current script that imports the version 1 script
        ["lab.py", "run", "1"],
        ["lab.py", "run", "2"],
        ["lab.py", "check", "1"],
    ],
    ids=" ".join,
)
def test_version_1_script_names_the_update_command(lab, command):
    write_files(lab, {SPLIT: VERSION_1[SPLIT]})
    process = run_python(*command, cwd=lab)
    output = " ".join((process.stdout + process.stderr).split())
    assert process.returncode == 1
    assert f"{SPLIT} was written for version 1" in output
    assert "python3 lab.py update ." in output
    assert "Traceback" not in output


def test_version_1_helper_file_is_detected(lab):
    write_files(lab, {SPLIT: read_script(lab) + "import my_helpers\n", "my_helpers.py": HELPER})
    verdict = run_static_checks(find_task(lab, 1), lab / SPLIT)
    assert verdict.failure == FailureKind.OUTDATED
    assert "my_helpers.py" in verdict.message
    assert run_static_checks(find_task(lab, 2), lab / "metrics_calculator.py").failure is None


def test_grade_migrates_version_1_submission(lab, tmp_path):
    files = VERSION_1 | {SPLIT: CUSTOMIZED, "my_helpers.py": HELPER}
    write_files(tmp_path / "class" / "student", files)
    write_files(lab, {"points.toml": "1 = 1\n8 = 2\n17 = 4\n"})  # 8 and 17 import removed names
    options = ["--unsandboxed", "--points", "points.toml"]
    process = run_python("lab.py", "grade", tmp_path / "class", *options, cwd=lab)
    assert process.returncode == 0, process.stderr
    with (lab / "output" / "marks" / "marks.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert float(row["total"]) == 7


def test_every_version_1_import_has_an_entry_and_each_successor_exists():
    imported = {
        f"{node.module}.{alias.name}"
        for source in VERSION_1.values()
        for node in ast.parse(source).body
        if isinstance(node, ast.ImportFrom) and node.module.startswith("evallab.")
        for alias in node.names
    }
    assert imported == SUCCESSORS.keys()
    assert set(filter(None, SUCCESSORS.values())) <= set(evallab.learner.__all__)


@pytest.mark.parametrize(
    "source",
    [
        "from evallab.stats.counts import count\nresult = count",
        "from evallab.stats.counts import (\n    count as tally,\n)\nresult = tally",
        "from evallab.stats.counts import *\nresult = count",
        "import evallab.stats.counts\nresult = evallab.stats.counts.count",
        "import evallab.report.output, os\né = 1; result = evallab.stats.counts.count",
        "import evallab.stats.counts as c\nresult = c.count",
        "from evallab.stats import counts\nresult = counts.count",
        "from evallab import stats\nresult = stats.counts.count",
        "def f():\n\timport evallab.stats.counts as c\n\treturn c.count\nresult = f()",
        "if True:\n    from evallab.data.sources import own_data\nfrom evallab.stats.counts import count as result",  # noqa: E501
    ],
)
def test_each_import_form_is_migrated_on_the_same_lines(source):
    migrated, namespace = migrate_source(source).source, {}
    exec(migrated, namespace)
    assert namespace["result"] is evallab.learner.count_confusion
    assert migrated.count("\n") == source.count("\n")
    assert migrate_source(migrated).source == migrated


@pytest.mark.parametrize(
    "content",
    [
        b"from evallab.stats.ranking import rank, roc_auc\r\n",
        b"from evallab.learner import misspelled\n",
        b"# from evallab.report.output import save\n",
        b"from evallab.report.output import save\n(",
        b"\xff\x00",
    ],
)
def test_current_or_unparsable_file_is_not_migrated(content):
    assert migrate_file(content) == content


def test_rename_skips_names_that_shadow_the_import():
    template = """from m import {imported}
def local(rows):
    count = 1
    return count + rows.count(count=count)
def parameter(count={name}):
    return count
def comprehension():
    return [count for count in {name}()], lambda count: count, f"é{{{name}}}"
class Counter:
    count = 0
    def method(self):
        return {name}
"""
    renamed = rename_globals(
        template.format(imported="new as count", name="count"), {"count": "new"}
    )
    assert renamed == template.format(imported="new", name="new")
    assert "count" not in find_bindings(ast.parse(renamed))


def test_rename_leaves_the_cached_tree_unchanged():
    for _ in range(2):
        assert rename_globals("from a import b\nb()", {"b": "c"}) == "from a import b as c\nc()"
