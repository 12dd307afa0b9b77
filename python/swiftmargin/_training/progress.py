"""Progress bars and callbacks."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

from swiftmargin._core import base
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitProgress
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.parameters import check_callback

ModelReader = Callable[[], Floats]
"""Returns the weights and the intercept of each problem in turn."""


@contextmanager
def open_progress_bar(
    verbose: bool | int, *, error_name: str, total_passes: float | None = None
) -> Iterator[Callable[[base.Progress, int], None] | None]:
    """Yield ``show(progress, problem)``, which draws on standard error, or None if not verbose."""
    if not verbose:
        yield None
        return
    passes_by_problem: dict[int, float] = {}
    lock = threading.Lock()
    with tqdm(total=total_passes, unit=" passes", unit_scale=True, miniters=0) as bar:

        def show_progress(progress: base.Progress, problem: int) -> None:
            passes = min(progress.passes, total_passes or progress.passes)
            postfix = f"objective {progress.objective:.6g}, {error_name} {progress.error:.1e}"
            with lock:
                bar.set_description_str(progress.method, refresh=False)
                bar.set_postfix_str(postfix, refresh=False)
                bar.update(max(passes - passes_by_problem.get(problem, 0.0), 0.0))
                passes_by_problem[problem] = passes

        yield show_progress


@contextmanager
def create_monitor(options: PenalizedOptions) -> Iterator[Callable[..., bool] | None]:
    """Yield the core's monitor for ``verbose`` and ``callback``, or None if neither is set."""
    callback = check_callback(options.callback)
    is_stopped, lock = False, threading.Lock()

    with open_progress_bar(options.verbose, error_name="gap") as show_progress:

        def report_progress(
            progress: base.Progress, problems: list[int], read_models: ModelReader | None = None
        ) -> bool:
            nonlocal is_stopped
            if show_progress is not None:
                show_progress(progress, problems[0])
            with lock:
                if callback is not None and not is_stopped:
                    is_stopped = _run_callback(callback, progress, problems, read_models)
                return is_stopped

        yield None if show_progress is None and callback is None else report_progress


def _run_callback(
    callback: Callable[[FitProgress], bool | None],
    progress: base.Progress,
    problems: list[int],
    read_models: ModelReader | None,
) -> bool:
    readers: list[ModelReader] = [] if read_models is None else [functools.cache(read_models)]
    report = FitProgress(
        tuple(problems),
        progress.method,
        progress.passes,
        progress.seconds,
        progress.objective,
        progress.error,
        progress.is_exact,
        readers,
    )
    try:
        return bool(callback(report))
    finally:
        readers.clear()  # The reader borrows the solver.
