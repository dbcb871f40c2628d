"""Write the autograder zip."""

import json
import shutil
import stat
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path
from zipfile import ZipInfo

from packaging.requirements import Requirement

from evallab.coach import worker
from evallab.coach.course import POINTS_FILE, Course, read_course
from evallab.coach.init import copy_directory, validate_not_copied
from evallab.coach.validation import validate_definitions, validate_references
from evallab.errors import LabError
from evallab.grading.archives import build_zip, is_replaceable
from evallab.grading.autograder.running import LAB_DIRECTORY_NAME, SETTINGS_FILE_NAME, Settings
from evallab.grading.cases.key import KEY_FILE_NAME, read_key
from evallab.grading.lab_copy import copy_grading_files
from evallab.grading.runner import DEFAULT_GRADING_SEED, validate_gradable, validate_settings
from evallab.paths import PACKAGE_DIRECTORY, write_atomically

SCRIPT_NAMES = ("setup.sh", "run_autograder")
ZIP_COMMENT = b"evallab autograder"
DEFAULT_TIMEOUT_SECONDS = 2 * worker.CHECK_TIMEOUT_SECONDS  # Gradescope's default is half a CPU


def write_autograder(
    lab: Path,
    path: Path,
    points_path: Path | None = None,
    *,
    seed: int | None = None,
    timeout: float | None = None,
) -> Course:
    """Write the zip to `path`, and return the course that it grades."""
    settings = Settings(
        DEFAULT_GRADING_SEED if seed is None else seed,
        DEFAULT_TIMEOUT_SECONDS if timeout is None else timeout,
    )
    validate_settings(settings.seed, settings.timeout_seconds)
    _validate_destination(lab, path)
    validate_definitions(lab)
    course = read_course(lab, points_path)
    validate_gradable(course)
    validate_references(list(course.points))
    with tempfile.TemporaryDirectory(prefix="evallab-") as temporary_directory:
        source = Path(temporary_directory)
        copy_directory(PACKAGE_DIRECTORY, source / "evallab")
        copy_grading_files(lab, lab_copy := source / LAB_DIRECTORY_NAME)
        shutil.copyfile(points_path or lab / POINTS_FILE, lab_copy / POINTS_FILE)
        if any(task.is_case_study for task in course.points) and read_key(lab):
            shutil.copyfile(lab / KEY_FILE_NAME, lab_copy / KEY_FILE_NAME)
        for name in SCRIPT_NAMES:
            # read_text converts the CRLF of a Windows checkout, which bash would reject.
            script = Path(__file__).with_name(name).read_text(encoding="utf-8")
            (source / name).write_bytes(script.encode())
        (source / "requirements.txt").write_text(_format_pinned_requirements(lab))
        (source / SETTINGS_FILE_NAME).write_text(json.dumps(vars(settings)))
        write_atomically(path, build_zip(_read_members(source), ZIP_COMMENT))
    return course


def _validate_destination(lab: Path, path: Path) -> None:
    if path.suffix.lower() != ".zip":
        raise LabError(f"The autograder's file name must end in .zip; got {path}.")
    validate_not_copied(lab, path.resolve())
    if not is_replaceable(path, lambda archive: archive.comment == ZIP_COMMENT):
        raise LabError(f"{path} exists, and is not an autograder. Move it, or name another file.")


def _format_pinned_requirements(lab: Path) -> str:
    """Return the dependencies at their installed versions, so that verdicts agree with `grade`."""
    project = tomllib.loads((lab / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = [Requirement(line).name for line in project["dependencies"]]
    return "".join(f"{name}=={metadata.version(name)}\n" for name in names)


def _read_members(directory: Path) -> dict[ZipInfo, bytes]:
    """Return the files below `directory`, with Unix permissions on any platform."""
    members = {}
    for path in sorted(filter(Path.is_file, directory.rglob("*"))):
        info = ZipInfo(path.relative_to(directory).as_posix())
        mode = 0o755 if info.filename in SCRIPT_NAMES else 0o644
        info.create_system, info.external_attr = 3, (stat.S_IFREG | mode) << 16  # 3 is Unix
        members[info] = path.read_bytes()
    return members
