"""Snap ML and cyanure, which have no builds after Python 3.12, behind a ``RemoteObject``.

That interpreter runs this file, so it supports Python 3.12 and imports nothing from this project.
The data are sent before the timed region, and the weights after it.
"""

from functools import partial
from importlib import metadata
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

# High enough that only the tolerance or the timeout stops a peer.
MAX_ITERATIONS = 100_000


def _create_snapml(loss: str, C: float, n_rows: int, solver: str, threads: int, tol: float) -> Any:
    import snapml  # type: ignore[import-untyped]

    common = {"tol": tol, "max_iter": MAX_ITERATIONS, "n_jobs": threads}
    if loss == "squared_hinge":
        return snapml.SupportVectorMachine(loss=loss, regularizer=1 / C, **common)
    if loss == "logistic":
        return snapml.LogisticRegression(regularizer=1 / C, dual=solver == "dual", **common)
    return snapml.LinearRegression(regularizer=1 / (2 * C), dual=solver == "dual", **common)


def _create_cyanure(loss: str, C: float, n_rows: int, solver: str, threads: int, tol: float) -> Any:
    from cyanure.estimators import Classifier, Regression  # type: ignore[import-untyped]

    # By default, cyanure's multiclass logistic loss is multinomial.
    classifier_class = partial(Classifier, loss=loss, multi_class="ovr")
    estimator_class = Regression if loss == "squared" else classifier_class
    # It minimizes the mean loss, and halves both squared losses.
    return estimator_class(
        lambda_1=1 / (n_rows * C * (1 if loss == "logistic" else 2)),
        solver=solver,
        tol=tol,
        max_iter=MAX_ITERATIONS // 10,  # It allocates its history up front.
        n_threads=threads,
        fit_intercept=False,
        verbose=False,
    )


MODELS = {"snapml": _create_snapml, "cyanure": _create_cyanure}


def get_installed_versions(*names: str) -> dict[str, str]:
    """Return the version of each named distribution that the running interpreter has."""
    return {name: each.version for name in names for each in metadata.distributions(name=name)}


class Server:
    def get_versions(self) -> dict[str, str]:
        return get_installed_versions(*MODELS)

    def load(self, X: Any, y: Any, loss: str, C: float) -> None:
        self._input, self._y, self._loss, self._C = X, y, loss, C
        self._models: dict[tuple[Any, ...], Any] = {}

    def prepare(self, library: str, solver: str, threads: int, tol: float) -> None:
        model = MODELS[library](self._loss, self._C, len(self._y), solver, threads, tol)
        self._models[library, solver, threads, tol] = model
        threadpool_limits(threads)
        is_sorted = getattr(self._input, "has_sorted_indices", True)
        self._X = self._input if is_sorted else self._input.copy()  # They may sort it in place.

    def fit(self, *setting: Any) -> None:
        self._models[setting].fit(self._X, self._y)

    def get_coef(self, library: str, *options: Any) -> Any:
        coef = np.asarray(self._models.pop((library, *options)).coef_)
        return coef.T if library == "cyanure" else coef
