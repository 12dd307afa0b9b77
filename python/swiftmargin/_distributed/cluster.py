"""Maps functions over the blocks of a fit, and reduces their results.

Every task is a pure function of earlier tasks, and all state is the result of a task. Dask can
therefore recompute whatever a lost worker held, with identical results.
"""

import threading
from collections.abc import Callable
from typing import Any

from distributed import Client, default_client

from swiftmargin._core import base

Future = Any
"""The result of a task. It stays on its worker, and is replaced by its value in other tasks."""

_FAN_IN = 8
_POLL_SECONDS = 0.1


def get_client() -> Client:
    try:
        client: Client = default_client()
    except ValueError:
        raise RuntimeError(
            "Training on a Dask array needs a dask.distributed Client, whose workers hold the "
            "rows. Start one, or pass X.compute() if the rows fit on this machine."
        ) from None
    return client


def wait_for_success(future: Future) -> None:
    """Wait for ``future``, and raise its error. A task of ``run_tasks`` stays cancellable."""
    is_done = threading.Event()
    future.add_done_callback(lambda _: is_done.set())
    while not is_done.wait(_POLL_SECONDS):
        base.check_cancelled()
    if future.status == "error":
        future.result()


class Cluster:
    """The blocks of one fit, and the workers that hold them. Threads may share it."""

    def __init__(self, client: Client, blocks: list[Future]) -> None:
        self.client = client
        self.blocks = blocks
        for block in blocks:
            wait_for_success(block)
        self.locate_blocks()

    def locate_blocks(self) -> None:
        """Record the workers that hold each block, to which ``submit`` assigns its tasks.

        Otherwise the scheduler would transfer a small block to the worker of a large model.
        """
        workers = self.client.who_has(self.blocks)
        self._workers = [sorted(workers.get(block.key, ())) or None for block in self.blocks]

    def submit(self, block_index: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """Run a task on the worker of ``block_index`` (modulo the block count), if it is alive."""
        workers = self._workers[block_index % len(self._workers)]
        return self.client.submit(
            function, *arguments, pure=False, workers=workers, allow_other_workers=bool(workers)
        )

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Future]:
        """Call ``function(block, *arguments)`` on each block. List arguments are per block."""
        return [
            self.submit(
                index,
                function,
                block,
                *(value[index] if isinstance(value, list) else value for value in arguments),
            )
            for index, block in enumerate(self.blocks)
        ]

    def select_field(self, block_index: int, future: Future, name: str) -> Future:
        """Extract one attribute of a result, so that only that attribute is transferred."""
        return self.submit(block_index, _get_field, future, name)

    def select_fields(self, futures: list[Future], name: str) -> list[Future]:
        return [self.select_field(index, future, name) for index, future in enumerate(futures)]

    def reduce(
        self, block_index: int, add: Callable[..., Any], terms: list[Future], *arguments: Any
    ) -> Future:
        """Apply ``add(terms, *arguments)`` in a fixed tree, so that rounding is reproducible."""
        stride = 1
        while len(terms) > _FAN_IN:
            terms = [
                self.submit(first * stride, add, terms[first : first + _FAN_IN], *arguments)
                for first in range(0, len(terms), _FAN_IN)
            ]
            stride *= _FAN_IN
        return self.submit(block_index, add, terms, *arguments)

    def fetch(self, future: Future) -> Any:
        """Return the value of ``future``. Then locate the blocks, which may have moved."""
        wait_for_success(future)
        value = future.result()
        self.locate_blocks()
        return value


def _get_field(result: object, name: str) -> Any:
    return getattr(result, name)
