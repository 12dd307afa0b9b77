"""Atomic file replacement."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from swiftmargin._io.atomic import atomic_write

OTHER_USER = 65534
requires_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to set a file's owner")


@pytest.fixture
def shared_file():
    """A file in a directory that every user may write, unlike those of ``tmp_path``."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o777)
        path = Path(directory, "file")
        path.write_bytes(b"old")
        yield path


@contextmanager
def drop_root_privileges():
    original_user = os.geteuid()
    os.seteuid(original_user or OTHER_USER)
    try:
        yield
    finally:
        os.seteuid(original_user)


def test_follows_links_and_keeps_mode(tmp_path):
    path, link = tmp_path / "file", tmp_path / "link"
    path.write_bytes(b"old")
    path.chmod(0o640)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"

    assert path.read_bytes() == b"new"
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640


def test_cleanup_and_error_path(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "file"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with (
        pytest.raises(FileNotFoundError, match="absent/file'"),
        atomic_write(tmp_path / "absent/file"),
    ):
        pass


def test_pipe_is_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"through")
        assert reader.read() == b"through"
    assert pipe.is_fifo()


def test_read_only_file_is_not_replaced(shared_file):
    shared_file.chmod(0o444)
    with drop_root_privileges(), pytest.raises(PermissionError), atomic_write(shared_file) as file:
        file.write(b"new")
    assert [path.read_bytes() for path in shared_file.parent.iterdir()] == [b"old"]


@requires_root
def test_root_keeps_owner(shared_file):
    os.chown(shared_file, OTHER_USER, OTHER_USER)
    with atomic_write(shared_file) as file:
        file.write(b"new")
    assert (shared_file.stat().st_uid, shared_file.stat().st_gid) == (OTHER_USER, OTHER_USER)
    assert shared_file.read_bytes() == b"new"


@requires_root
def test_other_user_keeps_owner(shared_file):
    shared_file.chmod(0o666)
    with drop_root_privileges(), atomic_write(shared_file) as file:
        file.write(b"new")
    assert shared_file.stat().st_uid == 0
    assert [path.read_bytes() for path in shared_file.parent.iterdir()] == [b"new"]


def test_directory_is_synced_after_rename(tmp_path, monkeypatch):
    path, calls = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: calls.append((os.fstat(fd).st_ino, path.exists())))
    with atomic_write(path):
        pass
    assert calls == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
