"""Runs an iterator on another thread, one item ahead of its consumer."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, suppress


def read_ahead[Item](items: Generator[Item]) -> Iterator[Item]:
    """Yield ``items``, none of which may be None, and raise their exception in the consumer.

    The thread is a daemon, unlike an executor's, since it may be blocked on a pipe at exit.
    """
    results: queue.Queue[Item | BaseException | None] = queue.Queue(maxsize=1)

    def produce_items() -> None:
        with suppress(queue.ShutDown), closing(items):
            try:
                for item in items:
                    results.put(item)
                results.put(None)
            except BaseException as error:
                results.put(error)

    threading.Thread(target=produce_items, daemon=True).start()
    try:
        while (result := results.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            yield result
    finally:
        results.shutdown(immediate=True)
