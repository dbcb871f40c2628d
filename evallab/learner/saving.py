"""Save one file of a task script's output."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from evallab.paths import format_relative_path
from evallab.reporting.encoding import encode_json
from evallab.reporting.output_directory import OutputDirectory, describe_backup
from evallab.text import escape_control_characters
lazy from evallab.reporting.rendering import render_png


def save_output(path: Path, content: Figure | Mapping[str, Any]) -> None:
    """Save a figure as PNG or a dictionary as JSON, and print its path."""
    encoded = encode_json(content) if isinstance(content, Mapping) else render_png(content)
    # A script has no option for another directory, so a changed file is moved and not refused.
    directory = OutputDirectory(path.parent, writer=path.name, backup_names=[path.name])
    if backup_directory := directory.write_files({path.name: encoded}):
        print(escape_control_characters(describe_backup(backup_directory)))
    print(escape_control_characters(f"Saved {format_relative_path(path)}"))
