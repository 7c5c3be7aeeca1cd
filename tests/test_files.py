import os
import stat
import subprocess
import sys
from contextlib import ExitStack
from threading import Timer

import pytest

from pozzolan.files import replacing, require_writable

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes, /dev and signals")
windows = pytest.mark.skipif(os.name != "nt", reason="other systems allow it")


@posix
def test_a_draft_is_never_more_open_than_the_file(tmp_path):
    (path := tmp_path / "private.csv").touch(0o640)
    with replacing(path) as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o640
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o640)


@posix
def test_a_signal_leaves_the_old_file_and_no_draft(tmp_path):
    (path := tmp_path / "old.csv").write_text("old")
    code = "import signal, sys\nfrom pozzolan.files import replacing\nwith replacing(sys.argv[1]) as draft:\n"
    code += "    draft.write_text('new')\n    signal.raise_signal(signal.SIGTERM)"
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -15
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


@posix
def test_an_open_file_is_added_to_through_its_descriptor(tmp_path):
    (log := tmp_path / "log.txt").write_text("old\n")
    with log.open("a") as file, replacing(f"/dev/fd/{file.fileno()}") as draft:
        draft.write_text("new\n")
    assert log.read_text() == "old\nnew\n"


@posix
def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with replacing(pipe) as draft:
        draft.write_text("rows")
    assert os.read(reader, 10) == b"rows" and pipe.is_fifo()
    os.close(reader)


@pytest.mark.parametrize(("name", "cause"), [("gone/a.csv", "no folder"), (".", "it is a folder")])
def test_a_destination_can_be_checked_beforehand(tmp_path, name, cause):
    with pytest.raises(OSError, match=cause):
        require_writable(tmp_path / name)


def test_a_folder_that_takes_no_files_is_refused_beforehand(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("pathlib.Path.touch", refuse)  # no real folder refuses the superuser
    with pytest.raises(PermissionError, match="is read-only"):
        require_writable(tmp_path / "a.csv")


@windows
@pytest.mark.parametrize(
    ("name", "cause"), [("at 12:30.csv", "allow :"), ("sure?.csv", r"allow \?"), ("nul.csv", "name nul")]
)
def test_a_name_that_windows_forbids_is_refused_beforehand(tmp_path, name, cause):
    if name == "nul.csv" and not (tmp_path / name).exists():
        pytest.skip("Windows 11 allows this name")
    with pytest.raises(OSError, match=cause):
        require_writable(tmp_path / name)


@windows
def test_a_file_that_another_program_holds_is_refused_beforehand(tmp_path):
    (path := tmp_path / "results.csv").write_text("old")
    with path.open(), pytest.raises(PermissionError, match="open in another program"):
        require_writable(path)
    require_writable(path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


@windows
def test_a_result_is_kept_if_its_file_was_opened_during_the_work(tmp_path):
    (path := tmp_path / "results.csv").write_text("old")
    with ExitStack() as excel, pytest.raises(PermissionError) as refusal, replacing(path) as draft:
        draft.write_text("new")
        excel.enter_context(path.open())
    [spare] = tmp_path.glob("results.*.csv")
    assert (path.read_text(), spare.read_text()) == ("old", "new")
    assert spare.name in str(refusal.value)


def test_a_file_that_is_held_for_a_moment_is_still_replaced(tmp_path):
    (path := tmp_path / "results.csv").write_text("old")
    with replacing(path) as draft:
        draft.write_text("new")
        (scanner := Timer(0.1, draft.open().close)).start()
    scanner.join()
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "new")]
