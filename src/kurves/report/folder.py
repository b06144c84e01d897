"""Write the output folder so that it holds one run, and a failure leaves earlier output whole."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from kurves import progress
from kurves.errors import InputError, option, worded

ALWAYS_WRITTEN = (
    "report.html",
    "result.json",
    "curves.png",
    "curves.svg",
    "thresholds.csv",
    "metrics.csv",
)
# The files that only some runs write, each with a column that tells it from a user's namesake.
_TELLING_COLUMN = {
    "predictions.csv": b"decision",
    "scored.csv": b"decision",
    "neighbors.csv": b"neighbor",
}
RESULT_FORMAT = 2
FILE_NAMES = (*ALWAYS_WRITTEN, *_TELLING_COLUMN)

_RESULT, _REPORT = "result.json", "report.html"
_RESULT_KEYS = {"format", "rows", "findings"}  # Those that every command writes.

# A file's bytes, or what writes them to a path. Files are made in the order that they are given.
Content = bytes | Callable[[Path], None]


class _Move(NamedTuple):
    source: Path
    destination: Path


def _is_input(path: Path, inputs: Collection[Path]) -> bool:
    return path.exists() and any(given.exists() and path.samefile(given) for given in inputs)


def check(folder: Path, names: Collection[str], inputs: Collection[Path]) -> None:
    """Refuse now what writing would have to refuse later."""
    remedy = worded("Choose another folder with {option}.", option=option("out"))
    existing = next(
        place for place in (folder, *folder.absolute().parents) if os.path.lexists(place)
    )
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(
            worded(
                "Cannot write to {folder}: {existing} is not a writable folder. {remedy}",
                folder=folder,
                existing=existing,
                remedy=remedy,
            )
        )
    for target in (folder / name for name in names):
        if target.is_dir():
            raise InputError(
                worded(
                    "Cannot write {path}: a folder has that name. {remedy}",
                    path=target,
                    remedy=remedy,
                )
            )
        if _is_input(target, inputs):
            raise InputError(
                worded(
                    "{path} is an input of this run, and would be overwritten. {remedy}",
                    path=target,
                    remedy=remedy,
                )
            )


def _holds_a_run(folder: Path) -> bool:
    """Other programs write a result.json too, so the name alone is not enough."""
    try:
        document = json.loads((folder / _RESULT).read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(document, dict) and _RESULT_KEYS.issubset(document)


def _written_by_a_run(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return _TELLING_COLUMN[path.name] in file.readline()
    except OSError as error:
        raise _cannot_move(path, error) from error


def _leftovers(folder: Path, names: Collection[str], inputs: Collection[Path]) -> list[Path]:
    """An earlier run's files that this run neither writes nor reads."""
    unwritten = [folder / name for name in _TELLING_COLUMN if name not in names]
    unused = [path for path in unwritten if path.exists() and not _is_input(path, inputs)]
    report = [folder / name for name in ALWAYS_WRITTEN if (folder / name).is_file()]
    # Where only scores are written, an earlier report leaves whole, its result.json too.
    if _REPORT in names or folder / _REPORT not in report:
        report = []
    if not (unused or report) or not _holds_a_run(folder):
        return []
    return [path for path in report if not _is_input(path, inputs)] + list(
        filter(_written_by_a_run, unused)
    )


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_stem(f"{path.stem}-{number}")


def _unused_path(wanted: Path) -> Path:
    candidates = (_numbered(wanted, number) for number in count(1))
    return next(path for path in candidates if not os.path.lexists(path))


def _earlier_folder(folder: Path) -> Path:
    """`earlier`, or `earlier-2` and so on where a file or a link has that name."""
    candidates = (_numbered(folder.resolve() / "earlier", number) for number in count(1))
    # Unlike is_symlink, resolve also sees a junction on Windows.
    return next(
        path
        for path in candidates
        if not os.path.lexists(path) or (path.is_dir() and path.resolve() == path)
    )


def _stage(staging: Path, files: Mapping[str, Content]) -> None:
    # Not tempfile's folder: on Windows its files stay private to their owner after a rename.
    (staging / "new").mkdir(parents=True)
    (staging / "replaced").mkdir()
    for name, content in files.items():
        path = staging / "new" / name
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            content(path)
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _exchange(folder: Path, staging: Path, names: Collection[str]) -> list[_Move]:
    """Every old file leaves before a new one arrives, so even a kill cannot mix two runs.

    result.json arrives after the other files of every run, so it vouches for them, and before
    the optional ones, so the next run knows them for a run's. They leave in the opposite order.
    """
    arriving = sorted(names, key=lambda name: (name not in ALWAYS_WRITTEN, name == _RESULT))
    leaving = [name for name in reversed(arriving) if os.path.lexists(folder / name)]
    return [
        *(_Move(source=folder / name, destination=staging / "replaced" / name) for name in leaving),
        *(_Move(source=staging / "new" / name, destination=folder / name) for name in arriving),
    ]


def _cannot_move(path: Path, error: OSError) -> InputError:
    return InputError(
        worded(
            "Cannot move or replace {path}: {error}. Earlier output is untouched. If the file is "
            "open in a program such as Excel, close it and run again. "
            "Otherwise choose another folder with {option}.",
            path=path,
            error=error.strerror or error,
            option=option("out"),
        )
    )


def _undo(moves: Sequence[_Move], folder: Path, staging: Path) -> None:
    for move in reversed(moves):
        # Ask the disk, since Ctrl-C can fall just before or just after a rename.
        if os.path.lexists(move.source):
            continue
        try:
            move.destination.rename(move.source)
        except OSError as error:
            raise InputError(
                worded(
                    "Cannot write to {folder}, nor move {path} back: {error}. The earlier files "
                    "that are missing from the folder are in {replaced} or {earlier}. "
                    "Choose another folder with {option}.",
                    folder=folder,
                    path=move.destination,
                    error=error.strerror or error,
                    replaced=staging / "replaced",
                    earlier=_earlier_folder(folder),
                    option=option("out"),
                )
            ) from error


def _write(folder: Path, files: Mapping[str, Content], leftovers: Sequence[Path]) -> None:
    staging = folder / f".kurves-{secrets.token_hex(4)}"
    earlier = _earlier_folder(folder)
    needs_earlier, is_new = bool(leftovers) and not earlier.exists(), not folder.exists()
    moves = [
        _Move(source=path, destination=_unused_path(earlier / path.name)) for path in leftovers
    ]
    moves += [move for move in _exchange(folder, staging, files) if move.source not in leftovers]
    begun: list[_Move] = []
    try:
        _stage(staging, files)
        if needs_earlier:
            earlier.mkdir()
        for move in moves:
            begun.append(move)
            try:
                move.source.rename(move.destination)
            except OSError as error:
                begun.pop()
                raise _cannot_move(folder / move.source.name, error) from error
    except BaseException:
        # If this fails too, staging stays: it holds the only copy of the replaced files.
        _undo(begun, folder, staging)
        shutil.rmtree(staging, ignore_errors=True)
        if needs_earlier:
            with suppress(OSError):
                earlier.rmdir()
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise
    shutil.rmtree(staging, ignore_errors=True)


def write(folder: Path, files: Mapping[str, Content], inputs: Collection[Path]) -> None:
    """Put this run's files in the folder, and an earlier run's other files in `earlier/`.

    Every file is complete on disk before the first moves. An error or Ctrl-C undoes the moves.
    """
    check(folder, files, inputs)
    try:
        leftovers = _leftovers(folder, files, inputs)
        _write(folder, files, leftovers)
    except OSError as error:
        raise InputError(
            worded(
                "Cannot write to {folder}: {error}. Earlier output is untouched. "
                "Free some space, or choose another folder with {option}.",
                folder=folder,
                error=error.strerror or error,
                option=option("out"),
            )
        ) from error
    if leftovers:
        progress.current().set_aside([Path(leftover).name for leftover in leftovers])
