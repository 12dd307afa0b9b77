"""Calls the methods of an object in a long-lived subprocess of another Python interpreter.

This file is also that subprocess's script, so it supports Python 3.12 and imports only the
standard library. Each call costs one pickled message in each direction.
"""

import ctypes
import os
import pickle
import runpy
import signal
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG = 1


class RemoteObject:
    """An instance of the class ``Server`` in ``server_path``. Its process ends with this object.

    ``interpreter`` is the Python executable followed by its options.
    """

    def __init__(
        self,
        interpreter: Sequence[str],
        server_path: Path,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        command = [*interpreter, "-P", __file__, str(server_path)]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )

    def __del__(self) -> None:
        with self._process:
            self._process.kill()

    def call(self, method: str, *arguments: Any) -> Any:
        """Return the method's result. Raise RuntimeError if it raised, EOFError if it crashed."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        pickle.dump((method, arguments), self._process.stdin, protocol=5)
        self._process.stdin.flush()
        error, value = pickle.load(self._process.stdout)
        if error:
            raise RuntimeError(error)
        return value


def _serve_requests(server_path: str) -> None:
    # A timeout kills the parent process, and the running fit must end with it.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    warnings.simplefilter("ignore")  # The caller checks convergence.
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # Redirects library output, which would corrupt the replies.
        namespace = runpy.run_path(server_path)
        server = namespace["Server"]()
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            reply: tuple[str | None, Any]
            try:
                reply = None, getattr(server, method)(*arguments)
            except Exception as error:
                reply = f"{type(error).__name__}: {error}", None
            pickle.dump(reply, replies, protocol=5)
            replies.flush()


if __name__ == "__main__":
    _serve_requests(sys.argv[1])
