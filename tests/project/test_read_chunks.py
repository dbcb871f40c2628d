"""A text that is parsed in chunks gives the same table, or error, as one parsed whole."""

import pandas as pd
import pytest

from evallab.errors import LabError
from evallab.tables import chunks
from evallab.tables.files import read_table

LINES = [f"{index % 2},{index:03},{index / 7:.3f},site {index % 3}" for index in range(150)]


@pytest.fixture
def read_in_chunks(monkeypatch):
    def read_in_chunks(path, chunk_bytes):
        monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
        monkeypatch.setattr(chunks, "MIN_CHUNK_LINE_COUNT", 1)
        return read_table(path)

    return read_in_chunks


@pytest.mark.parametrize(
    "line",
    ["1,2,3,a", "1,2.5,,", "1,x,3,a", "", "y,id,x,site", '1,2,3,"a\nb"', f"1,{2**63},3,a", "1,2"],
)
@pytest.mark.parametrize("ending", ["", "\n"])
def test_chunks_give_the_same_table(tmp_path, read_in_chunks, line, ending):
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["y,id,x,site", *LINES, line, *LINES]) + ending)
    expected = read_table(path)
    expected_text = expected.read_text("id")
    actual = read_in_chunks(path, 1000)
    pd.testing.assert_frame_equal(actual.frame, expected.frame, check_exact=True)
    pd.testing.assert_series_equal(actual.read_text("id"), expected_text)
    assert actual.diagnostics == expected.diagnostics


def test_wide_row_at_the_start_of_a_chunk_is_reported_with_its_line(tmp_path, read_in_chunks):
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["y,id,x,site", *LINES, "1,2,3,a,,b", *LINES, *LINES]))
    with pytest.raises(LabError, match="Line 152 "):
        read_in_chunks(path, len("\n".join(LINES)))
