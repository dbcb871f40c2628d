"""A progress bar on stderr, drawn only if that is a terminal."""

import sys
from collections.abc import Iterable, Iterator

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import track


def track_progress[T](
    items: Iterable[T], description: str, total: int | None = None
) -> Iterator[T]:
    """Yield `items`. Pass `total` if they have no length."""
    if sys.stderr.isatty():
        console = Console(stderr=True)
        items = track(items, escape(description), total, console=console, transient=True)
    yield from items
