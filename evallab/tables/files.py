"""Read a file as a Table: load its bytes, and pass them to the reader of their format."""

import codecs
import gzip
import io
import warnings
import zlib
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd
lazy from bs4.dammit import UnicodeDammit

from evallab.diagnostics import Diagnostic, Severity
from evallab.errors import LabError
from evallab.parameters import format_parameter
from evallab.tables.cells import normalize_key
from evallab.tables.delimited import parse_table
from evallab.tables.frames import convert_frame
from evallab.tables.table import Table
from evallab.tables.workbooks import read_sheet

MAX_TEXT_MB = 500  # also for Parquet, Stata and the decompressed content of a gzip file
MAX_WORKBOOK_MB = 50  # lower, because a workbook is compressed and slow to parse
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# UnicodeDammit tries a byte-order mark, then these. Latin-1 accepts all bytes, which keeps it from
# guessing with a statistical detector, if one is installed. A Latin-1 result is refused.
_ENCODINGS = ("utf-8", "cp1252", "latin-1")
# Each format's name, file suffixes and leading bytes.
_UNSUPPORTED_FORMATS: tuple[tuple[str, tuple[str, ...], tuple[bytes, ...]], ...] = (
    ("an SPSS file", (".sav", ".zsav", ".por"), (b"$FL2", b"$FL3")),
    ("a SAS file", (".sas7bdat", ".xpt"), (b"HEADER RECORD*******",)),
    ("an R data file", (".rds", ".rdata", ".rda"), (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0")),
    ("a Feather or Arrow file", (".feather", ".arrow"), (b"ARROW1",)),
    ("an HDF5 file", (".h5", ".hdf5"), (b"\x89HDF",)),
    ("a MATLAB file", (".mat",), (b"MATLAB 5.0",)),
    ("a NumPy file", (".npy", ".npz"), (b"\x93NUMPY",)),
    ("a Python pickle", (".pkl", ".pickle", ".joblib"), (b"\x80\x04\x95", b"\x80\x05\x95")),
    ("an SQLite database", (".sqlite",), (b"SQLite format 3\0",)),
    ("a JSON file", (".json", ".jsonl", ".ndjson"), ()),
    ("an ARFF file", (".arff",), ()),
    ("a PDF document", (".pdf",), (b"%PDF-",)),
    ("an Apple Numbers document", (".numbers",), ()),
    ("a tar archive", (".tar", ".tgz"), ()),
    ("a bzip2, xz or Zstandard archive", (".bz2", ".xz", ".zst"), (b"\xfd7zXZ", b"(\xb5/\xfd")),
    ("a ZIP archive, or a workbook with the wrong suffix", (".zip",), (b"PK\3\4",)),
    ("an Office document, or a workbook with the wrong suffix", (), (b"\xd0\xcf\x11\xe0",)),
)


def read_table(
    path: str | PathLike[str],
    *,
    target: str | None = None,
    no_header: bool = False,
    encoding: str | None = None,
) -> Table:
    """Read the table in a file. Raise LabError if it is unreadable, malformed or too large.

    `target`, the name of the target column, helps to identify the sheet, delimiter and header.
    With `no_header`, the first row is data and the columns are named "1", "2", ...
    `encoding` is that of a text file; without it, UTF-8, UTF-16 and Windows-1252 are read.
    """
    path, target = Path(path), target or ""
    target_key = "" if no_header or target.strip().isdigit() else normalize_key(target)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_workbook = suffix in WORKBOOK_SUFFIXES
    content = _read_bytes(path, is_workbook)
    is_parquet = suffix in (".parquet", ".pq") or content[:4] == content[-4:] == b"PAR1"
    if is_parquet or suffix == ".dta":
        return convert_frame(_read_typed_frame(content, path.name, is_parquet), path.name)
    if is_workbook:
        text, diagnostics = read_sheet(content, path.name, target_key)
    else:
        _validate_format(content, path.name, suffix)
        text, diagnostics = _decode_text(content, path.name, encoding)
    del content  # `content`, `text` and `data` are each as large as the file
    data = text.encode(errors="backslashreplace")
    del text
    if b"\r" in data:  # far faster than a search for two bytes
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    table = parse_table(data, path.name, target_key, no_header=no_header, is_sheet=is_workbook)
    return replace(table, diagnostics=(*diagnostics, *table.diagnostics))


def _read_bytes(path: Path, is_workbook: bool) -> bytes:
    """Return the content of a file, decompressed if it is a gzip file."""
    limit_mb = MAX_WORKBOOK_MB if is_workbook else MAX_TEXT_MB
    limit = int(limit_mb * 1e6)
    try:
        content = path.read_bytes() if path.stat().st_size <= limit else None
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if content and content.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(io.BytesIO(content)) as file:
                content = file.read(limit + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise LabError(f"{path.name} is a damaged gzip file ({error}).") from None
    if content is None or len(content) > limit:
        hint = "Save it as CSV" if is_workbook else "Use a sample of its rows"
        raise LabError(f"{path.name} is larger than the limit of {limit_mb} MB. {hint}.")
    if not content or content.isspace():
        raise LabError(f"{path.name} is empty.")
    return content


def _read_typed_frame(content: bytes, file_name: str, is_parquet: bool) -> pd.DataFrame:
    """Return the table in a Parquet or Stata file."""
    file = io.BytesIO(content)
    try:
        if is_parquet:
            # Nullable dtypes keep 64-bit identifiers exact in a column with missing values.
            frame = pd.read_parquet(file, engine="pyarrow", dtype_backend="numpy_nullable")
        else:
            with warnings.catch_warnings(action="ignore", category=UnicodeWarning):
                frame = pd.read_stata(file)
    except ImportError:
        raise LabError(
            f"{file_name} is a Parquet file, which needs the optional package pyarrow. Install it "
            "with `python -m pip install pyarrow`, or export the table as CSV."
        ) from None
    except Exception as error:  # for a damaged file, both readers raise many unrelated types
        cause = " ".join(str(error).split())[:200]
        raise LabError(
            f"Cannot open {file_name} as {'Parquet' if is_parquet else 'Stata'} ({cause}). "
            "Export it again, or as CSV."
        ) from None
    index_names = [name for name in frame.index.names if name and name not in frame.columns]
    return frame.reset_index(index_names) if index_names else frame


def _validate_format(content: bytes, file_name: str, suffix: str) -> None:
    for description, suffixes, signatures in _UNSUPPORTED_FORMATS:
        if suffix in suffixes or content.startswith(signatures):
            raise LabError(
                f"{file_name} is {description}, which evallab does not read. Export the table as "
                "CSV, .xlsx, Parquet or Stata."
            )


def _decode_text(
    content: bytes, file_name: str, encoding: str | None
) -> tuple[str, list[Diagnostic]]:
    """Decode `content` without losing a character, or raise LabError."""
    hint = (
        "Save it as UTF-8 CSV, or name its encoding with "
        f"{format_parameter('encoding', 'NAME')}, such as shift_jis, gb18030, cp1250 or utf-16-le."
    )
    if encoding is None:
        decoded = UnicodeDammit(content, user_encodings=_ENCODINGS)
        text, actual = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
        if actual == "latin-1":
            raise LabError(f"{file_name} is not in UTF-8, UTF-16 or Windows-1252. {hint}")
    else:
        text, actual = _decode_with_encoding(content, file_name, encoding), encoding
    if "\0" in text:
        raise LabError(f"{file_name} is not a plain-text table: it contains NUL characters. {hint}")
    if codecs.lookup(actual).name.startswith("utf-8"):
        return text, []
    message = f"The file was decoded as {'Windows-1252' if actual == 'cp1252' else actual}."
    if encoding is None and actual == "cp1252":
        message += f" If its text looks wrong, set {format_parameter('encoding')}."
    return text, [Diagnostic("file_decoded", Severity.INFO, message)]


def _decode_with_encoding(content: bytes, file_name: str, encoding: str) -> str:
    parameter = format_parameter("encoding", encoding)
    try:
        return content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise LabError(f"{parameter} cannot decode line {line:,} of {file_name}.") from None
    except LookupError, ValueError:
        raise LabError(
            f"{parameter} is not a text encoding. Examples: shift_jis, gb18030, cp1250, mac_roman."
        ) from None
