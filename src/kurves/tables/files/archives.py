"""Compressed files, and a zip of one table."""

import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO

import pyarrow as pa

from kurves.errors import InputError, listing, worded
from kurves.tables.files.request import unknown_format

MOST_BYTES = 2_000_000_000  # Text and unpacked files are held in memory whole.
ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # The second is an empty archive.
_PIECE_BYTES = 1 << 26
_CODECS = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh\d1AY&SY",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
}
_DOCUMENTATION = re.compile(
    r"(readme|licen[cs]e)(\.\w+)?|.*\.(md|pdf|docx?|html?|names|png|jpe?g)", re.IGNORECASE
)
_OFFICE_MANIFEST = "[Content_Types].xml"


def read_bounded(path: Path, stream: IO[bytes]) -> bytes:
    """An archive may understate its size, so the bytes are counted as they come."""
    pieces, size = [], 0
    while piece := stream.read(_PIECE_BYTES):
        size += len(piece)
        if size > MOST_BYTES:
            raise InputError(
                worded(
                    "{path} holds over {limit:,} bytes. Save it as Parquet, outside any archive.",
                    path=path,
                    limit=MOST_BYTES,
                )
            )
        pieces.append(piece)
    return b"".join(pieces)


def codec_of(signature: bytes) -> str | None:
    return next((codec for codec, start in _CODECS.items() if re.match(start, signature)), None)


def decompress(path: Path, file: pa.NativeFile, codec: str) -> pa.NativeFile:
    with pa.CompressedInputStream(file, codec) as stream:
        return pa.BufferReader(read_bounded(path, stream))


def _may_be_a_table(member: zipfile.ZipInfo) -> bool:
    place = PurePosixPath(member.filename)
    is_hidden = "__MACOSX" in place.parts or place.name.startswith(".")
    return not (member.is_dir() or is_hidden or _DOCUMENTATION.fullmatch(place.name))


def unzip(path: Path, archive: zipfile.ZipFile) -> pa.NativeFile:
    if _OFFICE_MANIFEST in archive.namelist():  # A Word or PowerPoint file is a zip too.
        raise unknown_format(path)
    names = [member.filename for member in archive.infolist() if _may_be_a_table(member)]
    if not names:
        raise InputError(worded("{path} holds no table. Give a zip of one table.", path=path))
    if len(names) > 1:
        raise InputError(
            worded(
                "{path} holds several files: {files}. Unpack it, and give the one you mean.",
                path=path,
                files=listing(names),
            )
        )
    try:
        with archive.open(names[0]) as stream:
            return pa.BufferReader(read_bounded(path, stream))
    except RuntimeError as error:  # It is encrypted, or packed by a method that Python lacks.
        raise InputError(
            worded("{path} cannot be unpacked ({error}). Unpack it first.", path=path, error=error)
        ) from error
