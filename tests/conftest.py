import itertools
import signal
import threading

import pytest

from swiftmargin._core import base

# A shell starts background jobs with Ctrl-C ignored, which the tests that send it would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def thread_policy():
    """Set the core's thread policy by name, which also resets ``base.get_peak_thread_count``.

    ``"forced"`` runs ``n_threads`` real threads whatever the core count and the load, and
    ``"serial"`` runs the same tasks on one thread.
    """
    yield lambda name: base.set_thread_policy(base.ThreadPolicy[name])
    base.set_thread_policy(base.ThreadPolicy.automatic)


@pytest.fixture
def interrupt_core_call(monkeypatch):
    """Return a function that schedules Ctrl-C within the main thread's next call of ``name``.

    The timer counts CPU time from the start of that call, so load cannot delay the call past it.
    The function returns a list, which receives a result only if the core ignored the signal.
    """

    def schedule_interrupt(module, name):
        function, results = getattr(module, name), []

        def call_with_timer(*arguments):
            if threading.current_thread() is not threading.main_thread():
                return function(*arguments)
            monkeypatch.setattr(module, name, function)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
            # With append, a pending signal would be handled before the result is stored.
            results.extend(itertools.starmap(function, [arguments]))
            return results[0]

        monkeypatch.setattr(module, name, call_with_timer)
        return results

    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield schedule_interrupt
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous_handler)
