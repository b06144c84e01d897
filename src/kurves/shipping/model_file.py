"""A shipped model as a zip of JSON and arrays. Opening one runs no code from it.

manifest.json   the format's number, and each other member's SHA-256
model.json      the `_Description`
rows.npy        the training rows, as the scaling makes them
labels.npy      each one's place among the classes
data_rows.npy   each one's number in its table

If the rows are sparse, rows.npy has only their values, and there are two more members:

places.npy      each value's column
starts.npy      where each row's values start, and where the last one's end
"""

import hashlib
import io
import json
import math
import os
import secrets
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
import scipy

from kurves import memory
from kurves.arrays import Array
from kurves.errors import InputError, worded
from kurves.estimators.calibrator import Calibrator
from kurves.estimators.grid import Setting
from kurves.estimators.predictor import Predictor
from kurves.problem import Binary, Multiclass
from kurves.scaling.space import Space, VectorScaling
from kurves.scaling.transform import Scaling
from kurves.search.index import Index
from kurves.search.sparse_index import SparseIndex
from kurves.shipping import checking
from kurves.shipping.plain import MalformedError, from_plain, to_plain
from kurves.shipping.shipment import Keyword, Papers, Shipment
from kurves.tables.cells import as_text

FORMAT = 1
_MANIFEST, _DESCRIPTION, _KIND = "manifest.json", "model.json", "kurves model"
_ARRAYS = {"rows.npy": "<f8", "labels.npy": "<i4", "data_rows.npy": "<i8"}
_SPARSE_ARRAYS = {"places.npy": "<i4", "starts.npy": "<i8"}
_TYPES = _ARRAYS | _SPARSE_ARRAYS
_MOST_BYTES = {_MANIFEST: 1 << 16, _DESCRIPTION: 1 << 28}
# kurves does not compress, so this only bounds a file that another program has packed again.
_MOST_EXPANSION = 100
_BYTES_FOR_A_STORED_BYTE = 4  # What is read, and the search's copies of it.


@dataclass(frozen=True, kw_only=True)
class _Description:
    setting: Setting
    scaling: Scaling
    problem: Binary | Multiclass
    classes: tuple[Keyword, ...]
    calibrator: Calibrator | None
    papers: Papers
    vectors: tuple[VectorScaling, ...] = ()


def _npy(array: Array, dtype: str) -> bytes:
    out = io.BytesIO()
    np.lib.format.write_array(out, np.ascontiguousarray(array, dtype), (1, 0), allow_pickle=False)
    return out.getvalue()


def write(shipment: Shipment, file: IO[bytes]) -> None:
    predictor = shipment.predictor
    labels = predictor.classes.tolist()
    description = _Description(
        setting=predictor.setting,
        scaling=predictor.space.scaling,
        vectors=predictor.space.vectors,
        problem=predictor.problem,
        classes=tuple(label if isinstance(label, Keyword) else as_text(label) for label in labels),
        calibrator=predictor.calibrator,
        papers=shipment.papers,
    )
    rows = predictor.index.rows()
    values, *layout = (
        (rows,) if isinstance(rows, np.ndarray) else (rows.data, rows.indices, rows.indptr)
    )
    arrays: list[Array] = [values, predictor.index.labels, shipment.data_rows, *layout]
    members = {_DESCRIPTION: json.dumps(to_plain(description), allow_nan=False).encode()}
    members |= {
        name: _npy(array, _TYPES[name]) for name, array in zip(_TYPES, arrays, strict=False)
    }
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    manifest = json.dumps({"kind": _KIND, "format": FORMAT, "sha256": digests}, indent=1).encode()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {_MANIFEST: manifest, **members}.items():
            archive.writestr(
                zipfile.ZipInfo(name), content
            )  # Undated, so equal models are equal bytes.


def check_destination(path: Path, inputs: Collection[Path]) -> None:
    """Only an earlier model may be replaced."""
    folder = next(place for place in path.absolute().parents if os.path.lexists(place))
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(
            worded(
                "Cannot write {path}: {folder} is not a writable folder.", path=path, folder=folder
            )
        )
    if not path.exists():
        return
    is_input = any(given.exists() and path.samefile(given) for given in inputs)
    may_be_a_model = path.is_file() and (path.suffix == ".kurves" or not path.stat().st_size)
    if is_input or not (may_be_a_model or _has_a_manifest(path)):
        raise InputError(
            worded(
                "{path} exists and is not a model, so it is not replaced. "
                "Give another name, such as churn.kurves.",
                path=path,
            )
        )


def _has_a_manifest(path: Path) -> bool:
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return False
    with zipfile.ZipFile(path) as archive:
        return {_MANIFEST, _DESCRIPTION} <= set(archive.namelist())


def save(shipment: Shipment, path: Path, inputs: Collection[Path] = ()) -> None:
    """The file is whole on disk before it replaces an earlier one."""
    check_destination(path, inputs)
    staged = path.with_name(f".kurves-{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("xb") as file:
            write(shipment, file)
            file.flush()
            os.fsync(file.fileno())
        staged.replace(path)
    except OSError as error:
        raise InputError(
            worded(
                "Cannot write {path}: {cause}. Any earlier model there is untouched.",
                path=path,
                cause=error.strerror or error,
            )
        ) from error
    finally:
        staged.unlink(missing_ok=True)


def _check_sizes(archive: zipfile.ZipFile, file_bytes: int, source: object) -> None:
    """A member is never read past the size that it declares."""
    members = archive.infolist()
    declared = sum(member.file_size for member in members)
    is_too_long = any(one.file_size > _MOST_BYTES.get(one.filename, math.inf) for one in members)
    if is_too_long or declared > _MOST_EXPANSION * file_bytes:
        raise InputError(
            worded(
                "{source} claims to hold {size:,} bytes, far more than a model of its size can. "
                "Save the model again.",
                source=source,
                size=declared,
            )
        )
    memory.require(declared * _BYTES_FOR_A_STORED_BYTE, worded("Opening {source}", source=source))


def _verified_members(archive: zipfile.ZipFile, source: object) -> dict[str, bytes]:
    manifest = json.loads(archive.read(_MANIFEST))
    checking.require(isinstance(manifest, dict) and manifest.get("kind") == _KIND, _MANIFEST)
    number = from_plain(int, manifest.get("format"), "format")
    if number > FORMAT:
        raise InputError(
            worded(
                "A later release of kurves saved {source}, in format {number}. Upgrade kurves.",
                source=source,
                number=number,
            )
        )
    checking.require(number == FORMAT, "format")
    digests = from_plain(dict[str, str], manifest.get("sha256"), "sha256")
    arrays = _TYPES if _SPARSE_ARRAYS.keys() & digests.keys() else _ARRAYS
    members = {name: archive.read(name) for name in (_DESCRIPTION, *arrays)}
    for name, content in members.items():
        checking.require(hashlib.sha256(content).hexdigest() == digests.get(name), name)
    return members


def _array(name: str, content: bytes) -> Array:
    """The header is believed only as far as the bytes bear it out."""
    file = io.BytesIO(content)
    checking.require(np.lib.format.read_magic(file) == (1, 0), name)
    shape, is_transposed, dtype = np.lib.format.read_array_header_1_0(file)
    checking.require(dtype == _TYPES[name] and not is_transposed, name)
    return np.frombuffer(content, dtype, offset=file.tell()).reshape(shape)


def _shipment(members: dict[str, bytes]) -> Shipment:
    described = from_plain(_Description, json.loads(members[_DESCRIPTION]), "model")
    rows, labels, data_rows = (_array(name, members[name]) for name in _ARRAYS)
    papers, setting, classes = described.papers, described.setting, len(described.classes)
    checking.check_schema(papers.schema)
    checking.check_problem(described.problem, classes, described.calibrator)
    space = Space(described.scaling, described.vectors)
    width = checking.checked_width(space, papers.schema, setting)
    if is_sparse := _SPARSE_ARRAYS.keys() <= members.keys():
        places, starts = (_array(name, members[name]) for name in _SPARSE_ARRAYS)
        rows = scipy.sparse.csr_array((rows, places, starts), (len(starts) - 1, width), copy=True)
        rows.check_format()
        checking.require(rows.has_canonical_format and setting.p in (1, 2), "places")
    checking.check_rows(rows, labels, setting, width, classes)
    checking.require(data_rows.shape == labels.shape, "data_rows")
    checking.check_papers(papers, setting, described.problem)
    distance = setting.p, setting.is_cosine
    index = (
        SparseIndex(rows, labels, *distance)
        if is_sparse
        else Index(rows, labels, *distance, setting.k)
    )
    predictor = Predictor(
        space=space,
        index=index,
        setting=setting,
        problem=described.problem,
        classes=np.array(described.classes),
        calibrator=described.calibrator,
    )
    return Shipment(predictor=predictor, data_rows=data_rows, papers=papers)


def read(file: IO[bytes], source: object) -> Shipment:
    """`source` names the file in an error."""
    file_bytes = file.seek(0, os.SEEK_END)
    try:
        with zipfile.ZipFile(file) as archive:
            _check_sizes(archive, file_bytes, source)
            return _shipment(_verified_members(archive, source))
    except InputError:
        raise
    except MalformedError as error:
        raise InputError(
            worded(
                "{source} has been altered or damaged, at {place!r}. Save or copy the model again.",
                source=source,
                place=str(error)[:80],
            )
        ) from error
    # What zipfile, json and NumPy raise of bytes that are not theirs.
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        OSError,
        RuntimeError,
        SyntaxError,
        TokenError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            worded(
                "{source} is not a model that kurves saved, or it is truncated or damaged. "
                "Give the model's file first, and if this is it, save or copy it again.",
                source=source,
            )
        ) from error


def load(path: Path) -> Shipment:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(
            worded("Cannot open {path}: {cause}. Check the path.", path=path, cause=error.strerror)
        ) from error
    with file:
        return read(file, path)
