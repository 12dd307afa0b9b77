"""The ``swiftmargin`` command. It never imports scikit-learn, whose import is slow."""

import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from swiftmargin._validation.errors import InputError

_SIGNAL_STATUS_OFFSET = 128


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. An error is one line on standard error."""
    try:
        with _exit_on_termination_signals():
            # Imported here, so that Ctrl-C during NumPy's import prints no traceback.
            from swiftmargin._cli.parser import parse_arguments

            arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
            arguments.run(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _report_error("interrupted", _SIGNAL_STATUS_OFFSET + signal.SIGINT)
    except BrokenPipeError:
        _discard_output()
        return _SIGNAL_STATUS_OFFSET + signal.SIGPIPE
    except OSError as error:
        if not error.filename:
            _discard_output()
        prefix = f"{error.filename}: " if error.filename else ""
        return _report_error(prefix + (error.strerror or str(error)))
    except MemoryError as error:
        return _report_error(f"out of memory. {error}")
    except ValueError as error:
        return _report_error(_format_value_error(error))
    return 0


def _format_value_error(error: ValueError) -> str:
    """Errors in X and y give an array position, where a user would expect a line number."""
    is_in_matrix = (
        isinstance(error, InputError) and error.name in ("X", "y") and error.row is not None
    )
    return f"{error} Rows and columns count from 0." if is_in_matrix else str(error)


def _report_error(message: str, status: int = 1) -> int:
    print("swiftmargin: error:", *message.splitlines(), file=sys.stderr)
    return status


def _discard_output() -> None:
    """Python flushes standard output at exit, and would report the same error again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _exit_on_termination_signals() -> Iterator[None]:
    """Raise SystemExit on SIGTERM and SIGHUP, so that unwinding removes partial output files."""

    def raise_system_exit(number: int, _: object) -> NoReturn:
        raise SystemExit(_SIGNAL_STATUS_OFFSET + number)

    # Under nohup SIGHUP is ignored, and must remain ignored.
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, raise_system_exit)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
