"""Split a sample of a text into rows, and detect its delimiter.

`target_key` is the normalised name of the target column, or "" if that name is unknown.
"""

import csv
import io
import re
import statistics
from collections.abc import Iterator
from itertools import islice

from evallab.tables.cells import normalize_key

# In order of priority for a tie: commas and spaces also occur inside values.
DELIMITER_NAMES = frozendict(
    {"\t": "tabs", ";": "semicolons", "|": "pipes", ",": "commas", " ": "spaces"}
)
SAMPLE_ROW_COUNT = 100

type Row = list[str]
type RowsByLine = dict[int, Row]  # keyed by the index of the line on which each row starts


def detect_delimiter(data: bytes, target_key: str) -> tuple[str, RowsByLine]:
    """Return the best-scoring delimiter, and a sample of rows split by it."""
    samples = {delimiter: sample_rows(data, delimiter) for delimiter in DELIMITER_NAMES}
    delimiter = max(samples, key=lambda candidate: _score_split(samples[candidate], target_key))
    return delimiter, samples[delimiter]


def sample_rows(data: bytes, delimiter: str) -> RowsByLine:
    sample = islice(iterate_rows(data, delimiter), SAMPLE_ROW_COUNT)
    return {line: [cell.strip() for cell in row] for line, row in sample}


def iterate_rows(data: bytes, delimiter: str) -> Iterator[tuple[int, Row]]:
    """Yield the line index and the cells of each non-empty row."""
    # numpy.savetxt writes "# " before a header.
    lines = (re.sub("^# (?!of )", "", line.decode()) for line in io.BytesIO(data))
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line_index = 0
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line_index, row
            line_index = reader.line_num
    except csv.Error:  # a field of over 128 kB: the wrong delimiter, or an unclosed quote
        return


def count_nonempty_cells(row: Row) -> int:
    return len(row) - row.count("")


def get_modal_width(rows: RowsByLine) -> int:
    return statistics.mode([len(row) for row in rows.values() if len(row) > 1] or [1])


def contains_target(row: Row, target_key: str) -> bool:
    # The substring test rejects most rows of a wide table without normalising each cell.
    return (
        bool(target_key)
        and target_key in normalize_key(" ".join(row))
        and target_key in map(normalize_key, row)
    )


def _score_split(rows: RowsByLine, target_key: str) -> tuple[bool, ...]:
    """Return a delimiter's sort key: its criteria, from most to least important."""
    split_rows = [row for row in rows.values() if len(row) > 1]
    width = get_modal_width(rows)
    splits_majority = len(split_rows) > len(rows) / 2
    headers = [
        row for row in split_rows[:-1] if 2 * len(row) > width and contains_target(row, target_key)
    ]
    body = split_rows[1:]
    has_uniform_width = sum(len(row) == width for row in body) >= 0.8 * len(body)
    header_covers_data = any(
        count_nonempty_cells(header) <= width and not any(split_rows[-1][len(header) :])
        for header in headers
    )
    return (
        splits_majority and bool(headers),
        splits_majority,
        splits_majority and has_uniform_width,
        header_covers_data,
        bool(split_rows),
    )
