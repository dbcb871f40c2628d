"""No write loses a user's file, and an interrupted write leaves the old files or the new."""

import itertools
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evallab.cli import evaluate as evaluate_command
from evallab.errors import LabError
from evallab.learner.saving import save_output
from evallab.paths import write_atomically
from evallab.reporting import transaction
from evallab.reporting.output_directory import MANIFEST_NAME, OutputDirectory, read_manifest

OLD = {"a": b"old a", "sub/b": b"old b", "stale": b"old"}
NEW = {"a": b"new a", "sub/b": b"new b", "added": b"new"}


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != MANIFEST_NAME)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def directory(tmp_path):
    directory = OutputDirectory(tmp_path / "out", "test")
    directory.write_files(OLD)
    return directory


def test_write_removes_only_own_stale_files(directory):
    OutputDirectory(directory.path, "other").write_files({"other": b"1"})
    (directory.path / "notes").write_bytes(b"2")
    assert directory.write_files(NEW) is None
    assert read_files(directory.path) == NEW | {"other": b"1", "notes": b"2"}


@pytest.mark.parametrize(("name", "cause"), [("a", "changed since"), ("added", "not evallab's")])
def test_user_file_is_refused(directory, name, cause):
    (directory.path / name).write_bytes(b"edit!")
    for action in (directory.check_writable, directory.write_files):
        with pytest.raises(LabError, match=f"{name} .{cause}"):
            action(NEW)
    assert read_files(directory.path) == OLD | {name: b"edit!"}


def test_symbolic_link_is_refused(directory, tmp_path):
    (directory.path / "a").move(tmp_path / "a")
    (directory.path / "a").symlink_to(tmp_path / "a")
    with pytest.raises(LabError, match="overwrite"):
        directory.write_files(NEW)


def test_changed_stale_file_is_kept(directory):
    (directory.path / "stale").write_bytes(b"edit")
    directory.write_files(NEW)
    assert read_files(directory.path) == NEW | {"stale": b"edit"}


def test_input_is_kept_and_remains_replaceable(directory):
    reader = OutputDirectory(directory.path, "test", input_paths=[directory.path / "stale"])
    with pytest.raises(LabError, match="an input"):
        reader.write_files({"stale": b"new"})
    reader.write_files(NEW)
    assert read_files(directory.path) == NEW | {"stale": b"old"}
    directory.write_files({"stale": b"new"})
    assert read_files(directory.path) == {"stale": b"new"}


def test_manifest_entry_outside_directory_is_ignored(directory, tmp_path):
    (directory.path / "stale").move(tmp_path / "outside")
    path = directory.path / MANIFEST_NAME
    path.write_text(path.read_text().replace('"stale"', '"../outside"'))
    directory.write_files(NEW)
    assert (tmp_path / "outside").exists()


def fail_at_call(monkeypatch, call_index, fail):
    """Call `fail` before the file operation with index `call_index`."""
    indices = itertools.count()

    def wrap_operation(operation):
        def call(*args):
            if next(indices) == call_index:
                fail()
            return operation(*args)

        return call

    for name in ("write_bytes", "move", "replace"):
        monkeypatch.setattr(Path, name, wrap_operation(getattr(Path, name)))


def raise_disk_full():
    raise OSError("disk full")


@pytest.mark.parametrize("call_index", range(11))
def test_ctrl_c_leaves_new_files(directory, monkeypatch, call_index):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    fail_at_call(monkeypatch, call_index, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        directory.write_files(NEW)
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    assert read_files(directory.path) == NEW


@pytest.mark.parametrize("call_index", range(9))
def test_error_before_commit_leaves_old_files(directory, monkeypatch, call_index):
    (directory.path / "a").write_bytes(b"edit")
    fail_at_call(monkeypatch, call_index, raise_disk_full)
    with pytest.raises(OSError, match="disk full"):
        OutputDirectory(directory.path, "test", backup_names=["a"]).write_files(
            NEW | {"fourth": b""}
        )
    assert read_files(directory.path) == OLD | {"a": b"edit"}
    assert {path.name for path in directory.path.iterdir()} == {"a", "sub", "stale", MANIFEST_NAME}


@pytest.mark.parametrize("call_index", range(11))
def test_killed_write_is_never_mixed_and_is_recovered(directory, monkeypatch, call_index):
    with monkeypatch.context() as patch:

        def kill():  # a killed process runs no cleanup
            patch.setattr(transaction, "finish_transaction", lambda directory: None)
            raise SystemExit

        fail_at_call(patch, call_index, kill)
        with pytest.raises(SystemExit):
            directory.write_files(NEW)
    visible = {item for item in read_files(directory.path).items() if not item[0].startswith(".")}
    assert visible <= OLD.items() or visible <= NEW.items()
    directory.check_writable(NEW)
    assert read_files(directory.path) in (OLD, NEW)


def test_concurrent_writers_are_all_recorded(tmp_path):
    names = [str(index) for index in range(20)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: OutputDirectory(tmp_path, name).write_files({name: b""}), names))
    assert set(read_manifest(tmp_path)) == set(names)


def test_script_reruns_and_backs_up_only_changed_file(tmp_path, capsys):
    path = tmp_path / "task.json"
    path.write_text('{\n  "run": 0\n}\n')  # as version 1 left it
    for run in (0, 1, 2):
        save_output(path, {"run": run})
    assert list(read_files(tmp_path)) == ["task.json"]
    path.write_bytes(b"edit")
    save_output(path, {"run": 3})
    assert read_files(tmp_path)["backups/1/task.json"] == b"edit"
    assert json.loads(path.read_text()) == {"run": 3}
    assert capsys.readouterr().out.count("Moved") == 1


@pytest.mark.parametrize(
    "name", ["results.json", "report.html", "roc.png", "roc.svg", "predictions.csv", "metrics.csv"]
)
def test_evaluate_refuses_before_training(tmp_path, monkeypatch, name):
    monkeypatch.delattr(evaluate_command, "load_dataset")  # a NameError if the run goes on
    (tmp_path / name).write_bytes(b'{"files": ["roc.png"]}')
    with pytest.raises(LabError, match=f"overwrite your file .*{name}"):
        evaluate_command.run_evaluate(None, ["--output", str(tmp_path)])
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_version_1_results_are_backed_up(tmp_path, capsys):
    names = ["roc.png", "report.html", "predictions.csv", "results.json"]
    previous = {
        "roc.png": b"annotated",
        "report.html": b"edited",
        "results.json": json.dumps({"format_version": 1, "files": [*names, "notes"]}).encode(),
    }
    kept = {"notes": b"mine", "predictions.csv": b"y,rule\n" + b"0,0\n1,1\n0,1\n1,0\n" * 5}
    for name, content in (previous | kept).items():
        (tmp_path / name).write_bytes(content)
    options = ["--predictions", tmp_path / "predictions.csv", "--target", "y", "--output", tmp_path]
    for _ in range(2):
        evaluate_command.run_evaluate(None, list(map(str, options)))
    assert read_files(tmp_path / "backups") == {f"1/{n}": value for n, value in previous.items()}
    assert read_files(tmp_path).items() >= kept.items()
    assert not (tmp_path / "roc.png").exists()  # hard labels have no ROC curve
    assert capsys.readouterr().out.count("Moved") == 1


def test_failed_atomic_write_leaves_only_the_old_file(tmp_path, monkeypatch):
    write_atomically(path := tmp_path / "sub" / "a", b"old")
    fail_at_call(monkeypatch, 1, raise_disk_full)
    with pytest.raises(OSError, match="disk full"):
        write_atomically(path, b"new")
    assert read_files(tmp_path) == {"sub/a": b"old"}
