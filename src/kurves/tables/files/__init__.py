"""Recognise a file's format by its content, whatever its name, and hand it to its reader."""

import re
import zipfile
from typing import Literal

import pyarrow as pa

from kurves.tables.files import (
    archives,
    arff,
    columnar,
    delimited,
    excel,
    json_records,
    libsvm,
    numpy_arrays,
    statistical,
)
from kurves.tables.files.request import Request, failures_explained, unknown_format
from kurves.tables.files.text import decode
from kurves.tables.table import Table

SIGNATURE_BYTES = 16
_MOST_WRAPPERS = 2  # As in a .csv.gz inside a zip. The bound stops an archive that holds itself.
_BINARY_READERS = (
    (columnar.PARQUET, columnar.read_parquet),
    (columnar.FEATHER, columnar.read_feather),
    (columnar.ARROW_STREAM, columnar.read_arrow_stream),
    (numpy_arrays.NPY, numpy_arrays.read_npy),
    (excel.XLS, excel.read_workbook),
    (statistical.SPSS, statistical.read_spss),
    (statistical.STATA, statistical.read_stata),
)


def is_binary(start: bytes) -> bool:
    patterns = [pattern for pattern, _ in _BINARY_READERS]
    is_packed = start.startswith(archives.ZIP) or archives.codec_of(start) is not None
    return is_packed or any(re.match(pattern, start) for pattern in patterns)


def text_format(text: str) -> Literal["arff", "json", "libsvm", "delimited"]:
    if arff.is_arff(text):
        return "arff"
    if json_records.is_json(text):
        return "json"
    return "libsvm" if libsvm.is_libsvm(text) else "delimited"


def _read_text(request: Request, file: pa.NativeFile) -> Table:
    text, encoding = decode(request, archives.read_bounded(request.path, file))
    match text_format(text):
        case "arff":
            return arff.read_arff(request, text, encoding)
        case "json":
            return json_records.read_json(request, text, encoding)
        case "libsvm":
            return libsvm.read_libsvm(request, text)
    return next(delimited.read_parts(request, text, (), encoding))


def _read(request: Request, file: pa.NativeFile, wrappers: int = 0) -> Table:
    if wrappers > _MOST_WRAPPERS:
        raise unknown_format(request.path)
    signature = file.read(SIGNATURE_BYTES)
    file.seek(0)
    for pattern, reader in _BINARY_READERS:
        if re.match(pattern, signature):
            return reader(request, file)
    if signature.startswith(archives.ZIP):
        with zipfile.ZipFile(file) as archive:
            if excel.is_workbook(archive):
                return excel.read_workbook(request, file)
            if numpy_arrays.is_npz(archive):
                return numpy_arrays.read_npz(request, archive)
            return _read(request, archives.unzip(request.path, archive), wrappers + 1)
    if codec := archives.codec_of(signature):
        return _read(request, archives.decompress(request.path, file, codec), wrappers + 1)
    return _read_text(request, file)


def read_file(request: Request) -> Table:
    with failures_explained(request.path):
        # Arrow closes the file when its last user is gone: Parquet columns are read on demand.
        return _read(request, pa.OSFile(str(request.path)))
