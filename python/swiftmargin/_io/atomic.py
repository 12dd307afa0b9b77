"""Atomic file replacement."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces ``path`` if the block ends without an exception.

    As with ``open(path, "wb")``, a symbolic link is followed, a read-only file is an error, and an
    existing file keeps its owner and mode. Two cases are not atomic: a device or a pipe is written
    directly, and another user's file is overwritten at the end if its owner cannot be set.
    """
    path = Path(path)
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.partial")
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        with temporary_path.open("xb") as file:
            can_rename = not path.exists() or _copy_permissions(path, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        if can_rename:
            temporary_path.replace(target)
            _sync_directory(target.parent)
        else:
            shutil.copyfile(temporary_path, path)
    except OSError as error:
        is_out_of_space = error.filename is None and error.errno in _NO_SPACE_ERRORS
        if is_out_of_space or error.filename == str(temporary_path):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _copy_permissions(path: Path, descriptor: int) -> bool:
    """Copy the owner, group and mode of ``path``. Return False if the owner cannot be set."""
    os.close(os.open(path, os.O_WRONLY))  # A rename would ignore the file's write permission.
    status = path.stat()
    with suppress(OSError):
        os.fchown(descriptor, status.st_uid, status.st_gid)
    has_same_owner = os.fstat(descriptor).st_uid == status.st_uid
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode) if has_same_owner else 0o600)
    return has_same_owner


def _sync_directory(directory: Path) -> None:
    """Make a rename durable. A failure is ignored, since some file systems do not support this."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
