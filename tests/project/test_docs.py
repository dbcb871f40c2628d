"""Run each ```python block of README.md and docs/*.md as a standalone program."""

import re
import subprocess
import sys
import textwrap
from dataclasses import fields
from pathlib import Path

import pytest

from evallab.cli.evaluate_options import Options
from evallab.cli.parser import format_flag

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK_OR_HEADING_PATTERN = re.compile(
    r"^ *```(?P<language>\w*)\n(?P<code>.*?)^ *```|^## (?P<heading>[^\n]*)",
    re.MULTILINE | re.DOTALL,
)
# This section's blocks are file listings that only run together, inside a lab.
RECIPE_HEADING = "Changing or adding a task"


def parse_python_blocks(text):
    """Return {line number: code} for the Python blocks outside the task recipe."""
    blocks, heading = {}, None
    for match in BLOCK_OR_HEADING_PATTERN.finditer(text):
        heading = match["heading"] or heading
        if match["language"] == "python" and heading != RECIPE_HEADING:
            blocks[text.count("\n", 0, match.start()) + 1] = textwrap.dedent(match["code"])
    return blocks


BLOCKS = {
    f"{page.relative_to(ROOT).as_posix()}:{line_number}": code
    for page in PAGES
    for line_number, code in parse_python_blocks(page.read_text(encoding="utf-8")).items()
}


@pytest.mark.slow
@pytest.mark.parametrize("location", BLOCKS)
def test_python_block_runs(location, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    process = subprocess.run(
        [sys.executable, "-W", "error::DeprecationWarning:__main__", "-c", BLOCKS[location]],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=240,
    )
    assert process.returncode == 0, process.stderr


def test_blocks_are_collected_from_the_docs():
    assert any(location.startswith("docs/intervals.md:") for location in BLOCKS)


def test_parser_dedents_blocks_and_skips_only_the_recipe():
    text = (
        "```sh\nls\n```\n"
        "  ```python\n  first = 1\n  ```\n"
        f"## {RECIPE_HEADING}\n```python\nlisting = 2\n```\n"
        "## Next\n```python\nlast = 3\n```\n"
    )
    assert parse_python_blocks(text) == {4: "first = 1\n", 12: "last = 3\n"}


def test_option_tables_list_every_option_of_evaluate():
    text = (ROOT / "docs" / "own-data.md").read_text(encoding="utf-8")
    section = text.split("## Options")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`--.*?) \| ", section, re.MULTILINE))
    expected = {format_flag(each.name) for each in fields(Options) if each.name != "given"}
    assert set(re.findall(r"--[a-z-]+", first_cells)) == expected
