"""Tells a file's format from its first bytes."""

import re
from enum import StrEnum


class Format(StrEnum):
    CSV = "CSV"
    WORKBOOK = "a workbook"
    PARQUET = "Parquet"
    FEATHER = "Feather"


# What pandas and Dask call a column of row labels that has no name.
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?")
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD_FORMATS = {
    rb"PK\x03\x04.{26}header\.json": "a boostcore model or dataset, where a table is expected",
    _ZIP: "a zip archive. Unpack it",
    rb"7z\xbc\xaf|Rar!|.{257}ustar": "an archive. Unpack it",
    rb"FEA1|\xff\xff\xff\xff": "Feather of version 1, or an Arrow stream. Save it as Parquet",
    rb"ORC\n|Obj\x01": "ORC or Avro. Save it as Parquet",
    rb"\x89HDF|\x93NUMPY|\x80[\x02-\x05]": "HDF5, a NumPy array or a pickle. Load it in Python",
    rb"SQLite format 3": "an SQLite database. Export the table as CSV or Parquet",
    rb"%PDF-": "a PDF document. Export the table as CSV",
    rb'\s*(\[\s*)?\{\s*"': "JSON. Save it as CSV or Parquet",
    rb"\s*<(\?xml|!DOCTYPE|html|table)": "XML or HTML. Save it as CSV",
    rb"(#[^\n]*\n)*[-+\d.,e]+( qid:\d+)?( +\d+:[-+\d.e]+)+ *(#|\r|\n)": (
        "in the sparse libsvm format. Read it with sklearn.datasets.load_svmlight_file, and train on the matrix"
    ),
}


def find_format(path: str) -> Format:
    """Return the format, or name in an error one that is not read. CSV may be compressed."""
    with open(path, "rb") as file:
        start = file.read(2**16)
    if start.startswith(b"PAR1") or path.lower().endswith(".parquet"):
        return Format.PARQUET
    if start.startswith(b"ARROW1"):
        return Format.FEATHER
    if start.startswith((_ZIP, _OLD_OFFICE)) and path.lower().endswith(_WORKBOOK_SUFFIXES):
        return Format.WORKBOOK
    for pattern, description in _UNREAD_FORMATS.items():
        if re.match(pattern, start, re.DOTALL):
            raise ValueError(f"{path} is {description}.")
    return Format.CSV
