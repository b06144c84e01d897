"""An output folder holds one run, and a failure leaves it whole."""

import errno
import os
import shutil
import stat
from itertools import count
from pathlib import Path

import pytest

import kurves
from kurves.errors import InputError, in_a_command
from kurves.report.folder import ALWAYS_WRITTEN, FILE_NAMES, check, write

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links or a umask")
OPTIONAL = [name for name in FILE_NAMES if name not in ALWAYS_WRITTEN]


def run(label, *optional):
    """The files of a run, each of which holds its label."""
    files = {name: f"decision,neighbor\n{label}".encode() for name in (*ALWAYS_WRITTEN, *optional)}
    result = f'{{"format": 1, "rows": 1, "labels": "{label}", "findings": []}}'
    return files | {"result.json": result.encode()}


def contents(folder):
    """Everything under a folder, hidden or not. A subfolder's content is None."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


@pytest.fixture
def out(tmp_path):
    """A folder with every file of a first run."""
    write(tmp_path / "out", run("first", *OPTIONAL), [])
    return tmp_path / "out"


@pytest.fixture
def on_rename(monkeypatch):
    """Call `before` and `after` with the source of each rename."""
    rename = Path.rename

    def install(before=lambda _: None, after=lambda _: None):
        def watched(source, destination):
            before(source)
            rename(source, destination)
            after(source)

        monkeypatch.setattr(Path, "rename", watched)

    return install


def test_a_real_runs_other_files_move_to_earlier(customers, quick, tmp_path):
    kurves.baseline(
        customers, target="churn", predict=customers, explain=[1], out=tmp_path, **quick
    )
    first = contents(tmp_path)
    assert set(first) == set(FILE_NAMES)
    kurves.evaluate([0, 1, 0, 1], [1, 2, 3, 4], out=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*ALWAYS_WRITTEN, "earlier"}
    assert contents(tmp_path / "earlier") == {name: first[name] for name in OPTIONAL}


def test_a_like_run_replaces_its_files_and_touches_nothing_else(out):
    (out / "notes.csv").write_bytes(b"decision")
    write(out, run("second", *OPTIONAL), [])
    assert contents(out) == run("second", *OPTIONAL) | {"notes.csv": b"decision"}


@pytest.mark.parametrize(
    "link",
    [None, Path.hardlink_to, pytest.param(Path.symlink_to, marks=posix_only)],
    ids=["itself", "hard link", "symbolic link"],
)
def test_an_input_is_neither_moved_nor_overwritten(out, link):
    given = out / "predictions.csv"
    if link:
        given = out.parent / "link.csv"
        link(given, out / "predictions.csv")
    with pytest.raises(InputError, match="is an input of this run"):
        write(out, run("second", "predictions.csv"), [given])
    write(out, run("second"), [given])
    assert (out / "predictions.csv").read_bytes().endswith(b"first")
    assert set(contents(out / "earlier")) == {"scored.csv", "neighbors.csv"}


@pytest.mark.parametrize("result", [None, b'{"format": 1}', b"[1]", b"\xff not JSON"])
def test_nothing_moves_without_a_runs_result(out, result):
    (out / "result.json").unlink()
    if result:
        (out / "result.json").write_bytes(result)
    write(out, run("second"), [])
    assert contents(out) == run("first", *OPTIONAL) | run("second")


@posix_only
def test_a_users_namesakes_stay_beside_a_run(tmp_path):
    (tmp_path / "predictions.csv").write_bytes(b"id,guess\n1,decision")
    (tmp_path / "mine.csv").write_bytes(b"decision")
    (tmp_path / "scored.csv").symlink_to("mine.csv")
    (tmp_path / "neighbors.csv").mkdir()
    before = contents(tmp_path)
    write(tmp_path, run("first"), [])
    write(tmp_path, run("second"), [])
    assert contents(tmp_path) == before | run("second")


def test_a_name_that_recurs_in_earlier_gets_a_number(tmp_path):
    for label in "abc":
        write(tmp_path, run(label, "scored.csv"), [])
        write(tmp_path, run("plain"), [])
    labels = {name: content[-1:] for name, content in contents(tmp_path / "earlier").items()}
    assert labels == {"scored.csv": b"a", "scored-2.csv": b"b", "scored-3.csv": b"c"}


def test_a_file_called_earlier_is_left_alone(out):
    (out / "earlier").write_bytes(b"mine")
    write(out, run("second"), [])
    assert (out / "earlier").read_bytes() == b"mine"
    assert set(contents(out / "earlier-2")) == set(OPTIONAL)


@posix_only
@pytest.mark.parametrize("target", ["../elsewhere", "../missing", ".", "earlier"])
def test_a_link_called_earlier_is_not_followed(out, target):
    (out.parent / "elsewhere").mkdir()
    (out / "earlier").symlink_to(target)
    write(out, run("second"), [])
    assert (out / "earlier").readlink() == Path(target)
    assert contents(out.parent / "elsewhere") == {}
    assert set(contents(out / "earlier-2")) == set(OPTIONAL)


@pytest.mark.parametrize("locked", FILE_NAMES)
def test_a_locked_file_leaves_the_folder_whole(out, on_rename, locked):
    def refuse(source):
        if source == out / locked:
            raise PermissionError(errno.EACCES, "The file is in use")

    on_rename(before=refuse)
    with pytest.raises(InputError, match=rf"{locked}: The file is in use.*close it"):
        write(out, run("second", "predictions.csv"), [])
    assert contents(out) == run("first", *OPTIONAL)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("step", range(14))  # Eight files leave, and six arrive.
def test_ctrl_c_at_any_rename_leaves_the_folder_whole(out, on_rename, moment, step):
    steps = count()

    def interrupt(_):
        if next(steps) == step:
            raise KeyboardInterrupt

    on_rename(**{moment: interrupt})
    with pytest.raises(KeyboardInterrupt):
        write(out, run("second", "predictions.csv"), [])
    assert contents(out) == run("first", *OPTIONAL)


def test_a_kill_at_any_rename_loses_nothing_and_mixes_no_runs(out, on_rename):
    first, second = run("first", *OPTIONAL), run("second", "predictions.csv")
    killed = []
    on_rename(after=lambda _: killed.append(shutil.copytree(out, out.with_name(str(len(killed))))))
    write(out, second, [])
    on_rename()
    assert len(killed) == len(first) + len(second)
    for folder in killed:
        everything = contents(folder)
        assert first.items() <= {(Path(name).name, data) for name, data in everything.items()}
        visible = {name: everything[name] for name in FILE_NAMES if name in everything}
        assert visible.items() <= first.items() or visible.items() <= second.items()
        if "result.json" in visible:
            assert set(ALWAYS_WRITTEN) <= set(visible)
        write(folder, run("third"), [])
        assert {name for name in FILE_NAMES if (folder / name).exists()} == set(ALWAYS_WRITTEN)


def test_replaced_files_are_kept_when_they_cannot_go_back(out, on_rename):
    def refuse(source):
        if source.parent != out:
            raise OSError(errno.EIO, "The drive is gone")

    on_rename(before=refuse)
    with pytest.raises(InputError, match="The drive is gone") as raised:
        write(out, run("second", *OPTIONAL), [])
    [kept] = out.glob(".kurves-*/replaced")
    assert str(kept) in str(raised.value)
    assert contents(kept) == run("first", *OPTIONAL)


def test_a_full_disk_moves_nothing(out, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(InputError, match="No space left"):
        write(out, run("second"), [])
    assert contents(out) == run("first", *OPTIONAL)


@posix_only
def test_files_and_the_folder_they_are_made_in_follow_the_umask(out, on_rename):
    def mode(path):
        return stat.S_IMODE(path.stat().st_mode)

    # On Windows a file keeps the permissions of the folder that it was made in.
    staging_modes = set()
    on_rename(before=lambda _: staging_modes.update(map(mode, out.glob(".kurves-*"))))
    umask = os.umask(0o027)
    try:
        write(out, run("second"), [])
    finally:
        os.umask(umask)
    assert {mode(out / name) for name in ALWAYS_WRITTEN} == {0o640}
    assert staging_modes == {mode(out / "earlier")} == {0o750}


def test_a_refusal_names_the_keyword_or_the_option(out):
    with pytest.raises(InputError, match="with out="):
        check(out / "report.html", ALWAYS_WRITTEN, [])
    with in_a_command(), pytest.raises(InputError, match="with --out"):
        check(out / "report.html", ALWAYS_WRITTEN, [])
