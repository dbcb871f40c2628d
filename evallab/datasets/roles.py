"""Resolve the parameters that name a table's columns: `target`, `drop`, `groups` and `keep`."""

from collections.abc import Sequence
from dataclasses import dataclass

from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.table import Table
from evallab.text import format_items


@dataclass(frozen=True)
class ColumnRoles:
    """Column names, spelt as in the table."""

    target: str
    dropped: list[str]
    groups: tuple[str, ...]
    remaining: list[str]  # the candidates for features or models
    kept: list[str]  # a subset of `remaining`


def resolve_roles(
    table: Table,
    target: str | None,
    drop: Sequence[str],
    groups: str | Sequence[str] | None,
    keep: Sequence[str],
) -> ColumnRoles:
    """Raise LabError if a column is absent, or has roles that conflict."""
    if not target:
        raise LabError(
            f"Name the outcome with {format_parameter('target', 'COLUMN')}. The columns of "
            f"{table.name} are {format_items(table.column_names, limit=25)}."
        )
    target = table.resolve_column(target, "target")
    dropped = [table.resolve_column(name, "drop", allow_duplicate=True) for name in drop]
    groups = [groups] if isinstance(groups, str) else groups or ()
    groups = tuple(dict.fromkeys(table.resolve_column(name, "groups") for name in groups))
    kept = [table.resolve_column(name, "keep") for name in keep]
    if target in (*dropped, *groups):
        raise LabError(
            f"Column {target!r} is the target, so {format_parameter('drop')} and "
            f"{format_parameter('groups')} cannot name it."
        )
    used = {target, *groups, *dropped}
    if conflicts := [name for name in kept if name in used]:
        others = ", ".join(map(format_parameter, ("target", "drop", "groups")))
        raise LabError(
            f"Column {conflicts[0]!r} is named by {format_parameter('keep')} and by one of "
            f"{others}. Name it once."
        )
    remaining = [name for name in table.column_names if name not in used]
    return ColumnRoles(target, dropped, groups, remaining, kept)
