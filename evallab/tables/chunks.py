"""Parse a large text in chunks of lines: in parallel, and with a fraction of the memory."""

import warnings
from collections.abc import Callable
from itertools import pairwise

import pandas as pd

from evallab.parallel import get_thread_count, map_in_threads

CHUNK_BYTES = 4_000_000
MIN_CHUNK_LINE_COUNT = 2000  # each chunk has a fixed cost per column


def parse_in_chunks(data: bytes, parse: Callable[..., pd.DataFrame]) -> pd.DataFrame | None:
    """Return `parse(data)`, or None if chunks would be slower or could give another result.

    `parse` concatenates its arguments, and must accept the first line of `data` as a row.
    """
    first_line = data[: data.find(b"\n") + 1]
    chunk_bytes = max(CHUNK_BYTES, MIN_CHUNK_LINE_COUNT * len(first_line))
    if len(data) < 2 * chunk_bytes or b'"' in data:  # a quoted cell can contain a line break
        return None
    ends = [data.find(b"\n", start) + 1 for start in range(chunk_bytes, len(data), chunk_bytes)]

    def parse_chunk(bounds: tuple[int, int]) -> pd.DataFrame:
        # pandas does not check the width of its first row, so each chunk starts with a valid one.
        return parse(first_line, data[slice(*bounds)]).iloc[1:]

    bounds = list(pairwise(sorted({0, *ends, len(data)})))
    try:
        with (
            warnings.catch_warnings(),  # restores the filters, which pandas changes in each thread
            map_in_threads(parse_chunk, bounds, get_thread_count()) as results,
        ):
            frames = list(results)
    except pd.errors.ParserError:  # its line number is relative to the chunk
        return None
    for dtypes in zip(*(map(str, frame.dtypes) for frame in frames), strict=True):
        if not (set(dtypes) <= {"int64", "float64"} or set(dtypes) in ({"str"}, {"bool"})):
            return None
    return pd.concat(frames, ignore_index=True)
