import contextlib
import fcntl
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import boostcore as bc
from boostcore.interop import to_lightgbm, to_onnx
from boostcore.storage.atomic import atomic_writer, clear_dead_drafts, write_atomically

DATA = bc.Dataset([[0], [1], [2], [3]], [1.0, 1.0, 5.0, 5.0])
MODEL = bc.train(DATA, loss="squared_error", n_estimators=2)
SAVES = {
    "model": MODEL.save,
    "dataset": DATA.save,
    "onnx": lambda path: to_onnx(MODEL, path),
    "lightgbm": lambda path: to_lightgbm(MODEL, path),
}
each_save = pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)

SLOW_WRITER = """
import sys
from boostcore.storage.atomic import atomic_writer
with atomic_writer(sys.argv[1]) as file:
    file.write(b"whole")
    print(flush=True)
    input()
"""


@contextlib.contextmanager
def writing_process(path):
    command = [sys.executable, "-c", SLOW_WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


@each_save
def test_a_pipe_is_written_into(save, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    save(tmp_path / "file")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save(pipe)
        assert reader.read() == (tmp_path / "file").read_bytes()
    assert pipe.is_fifo()


def test_a_pipe_with_no_name_is_written_into():
    reading, writing = os.pipe()
    write_atomically(f"/dev/fd/{writing}", b"content")
    os.close(writing)
    with open(reading, "rb") as reader:
        assert reader.read() == b"content"


def test_a_terminal_is_written_into():
    screen, terminal = os.openpty()
    write_atomically(os.ttyname(terminal), b"content")
    assert os.read(screen, 100) == b"content"
    os.close(terminal)
    os.close(screen)


@each_save
def test_a_read_only_file_is_refused(save, tmp_path):
    (path := tmp_path / "kept").write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=r"read-only.*kept"):
        save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(IsADirectoryError):
        MODEL.save(tmp_path)


def test_a_link_stays_and_its_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "file").write_text("old")
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    write_atomically(link, b"new")
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new", 0o640)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
def test_a_file_keeps_its_owner(tmp_path):
    (path := tmp_path / "file").write_text("old")
    os.chown(path, 1234, 5678)
    write_atomically(path, b"new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_fit_with_a_checkpoint_clears_a_killed_writers_draft_and_no_other_file(tmp_path):
    (tmp_path / ".boostcore-notes").write_text("mine")
    with writing_process(tmp_path / "checkpoint") as killed:
        killed.kill()
    with writing_process(tmp_path / "other") as alive:
        assert len(os.listdir(tmp_path)) == 3
        bc.train(DATA, loss="squared_error", n_estimators=2, checkpoint_path=tmp_path / "checkpoint")
        alive.communicate(b"\n")
    assert sorted(os.listdir(tmp_path)) == [".boostcore-notes", "checkpoint", "other"]
    assert (tmp_path / "other").read_text() == "whole"


def test_the_draft_of_another_thread_is_alive(tmp_path):
    with atomic_writer(path := tmp_path / "file") as file, ThreadPoolExecutor() as other:
        file.write(b"whole")
        other.submit(clear_dead_drafts, path).result()
    assert path.read_text() == "whole"


def test_a_draft_that_is_cleared_before_it_is_locked_is_made_again(tmp_path, monkeypatch):
    def clear_and_lock(file, operation):
        monkeypatch.undo()
        clear_dead_drafts(tmp_path / "file")
        assert not os.listdir(tmp_path)
        fcntl.flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", clear_and_lock)
    write_atomically(tmp_path / "file", b"whole")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["whole"]
