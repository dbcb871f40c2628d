"""Print paragraphs and tables."""

from collections.abc import Iterable, Sequence

lazy from rich.cells import cell_len

from evallab.text import format_number, format_single_line, wrap_text


def print_wrapped(text: str) -> None:
    """Print a paragraph, wrapped to the terminal's width."""
    print(wrap_text(text))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table between blank lines, with the first column left-aligned."""
    cells = [[format_single_line(format_number(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    print()
    for row in cells:
        # A Chinese or Japanese character is two terminal cells wide.
        paddings = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = map(str.__add__, paddings[1:], row[1:], strict=True)
        print(f"  {row[0]}{paddings[0]}", *rest, sep="   ")
    print()
