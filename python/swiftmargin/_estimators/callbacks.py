"""Adapts a fit to scikit-learn's callback API, ``set_callbacks``."""

import inspect
import threading
from collections.abc import Callable
from typing import Any

from sklearn import config_context, get_config
from sklearn.callback import with_callbacks
from sklearn.utils.metadata_routing import process_routing

from swiftmargin._training.results import FitProgress
from swiftmargin._validation.parameters import check_callback


@with_callbacks
def fit_with_callbacks(estimator: Any, fit: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Call ``fit`` as the root task. Each pass of a penalized solver is a subtask.

    Keyword arguments that ``fit`` does not name are metadata, which callbacks may request.
    """
    signature = inspect.signature(fit)
    metadata_kwargs = {
        name: value for name, value in kwargs.items() if name not in signature.parameters
    }
    config = get_config()  # It is thread-local, and passes are reported from any thread.
    is_routing = config["enable_metadata_routing"]
    if is_routing and "params" not in signature.parameters:
        kwargs = {name: value for name, value in kwargs.items() if name not in metadata_kwargs}
    arguments = signature.bind(estimator, *args, **kwargs).arguments
    weights = arguments.get("sample_weight")
    if is_routing:
        metadata = process_routing(
            estimator, fit.__name__, sample_weight=weights, **metadata_kwargs
        ).callback
    else:
        metadata = estimator._get_manual_callback_params(weights)
    data = {"estimator": estimator, "X": arguments["X"], "y": arguments.get("y")}
    begin_arguments = data | {"metadata": metadata["on_fit_task_begin"]}
    end_arguments = data | {"metadata": metadata["on_fit_task_end"]}

    has_passes = hasattr(estimator, "callback")
    callback = check_callback(estimator.callback) if has_passes else None
    root = estimator._init_callback_context(fit.__name__, max_subtasks=None if has_passes else 0)
    lock = threading.Lock()  # Folds run concurrently, and subtasks are numbered in sequence.

    def report_pass(progress: FitProgress) -> bool:
        with lock, config_context(**config):
            task = root.subcontext(f"{progress.solver}-pass")
            task.call_on_fit_task_begin(**begin_arguments)
            is_stopped = task.call_on_fit_task_end(**end_arguments)
        return bool((callback is not None and callback(progress)) or is_stopped)

    root.call_on_fit_task_begin(**begin_arguments)
    estimator._report_pass = report_pass
    try:
        fit(estimator, *args, **kwargs)
    finally:
        del estimator._report_pass
    root.call_on_fit_task_end(**end_arguments, reconstruction_attributes={})
    return estimator
