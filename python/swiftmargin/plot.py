"""Plots of runs and paths. They need Matplotlib: ``pip install "swiftmargin[plot]"``."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from scipy import sparse
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes

from swiftmargin._sgd.result import Result
from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.parameters import check_choice, check_integer, check_number
from swiftmargin.bounds import Bound
lazy from swiftmargin._estimators.path import PathResult

__all__ = ["loss", "regularization_path"]
_MAX_LABELS = 10


def loss(
    results: Result | Sequence[Result] | Mapping[str, Result | Sequence[Result]],
    *,
    against: Literal["passes", "steps", "seconds"] = "passes",
    bound: Bound | None = None,
    optimum: float = 0.0,
    ax: Axes | None = None,
) -> Axes:
    """Plot the loss of several runs on a logarithmic axis.

    Parameters
    ----------
    results : Result, list of Result, or dict
        A dict gives the labels. One of its values may be a list of runs, such as one for each
        seed, which is drawn as their median and their range.
    against : {"passes", "steps", "seconds"}, default="passes"
    bound : Bound, optional
        From `swiftmargin.bounds`. It is drawn at the steps of the first run.
    optimum : float, default=0
        Subtracted from the losses. A curve that reaches it drops below the axis.
    ax : matplotlib.axes.Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_choice("against", against, ["passes", "steps", "seconds"])
    optimum = check_number("optimum", optimum, low=-np.inf)
    groups = _group_runs(results)
    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]

    ax.set_yscale("log")
    lines, labels = [], [label for label, _ in groups]
    for _, runs in groups:
        x, losses = _align_runs(runs, against)
        lines += ax.plot(x, np.median(losses, axis=0) - optimum)
        if len(runs) > 1:
            extremes = losses.min(axis=0) - optimum, losses.max(axis=0) - optimum
            ax.fill_between(x, *extremes, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    if bound is not None:
        history = groups[0][1][0].history
        lines += ax.plot(getattr(history, against), bound(history.steps), "k--")
        labels.append(f"{bound.name}: {bound.quantity}")
    ax.set(xlabel=against, ylabel="loss - optimum" if optimum else "loss")
    for text in ax.legend(lines, labels).get_texts():
        text.set_parse_math(False)  # Dollar signs in labels are not mathtext.
    return ax


def regularization_path(
    path: PathResult,
    *,
    problem: int = 0,
    feature_names: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each coefficient that is ever non-zero against C, and label the first ten to enter.

    Parameters
    ----------
    path : PathResult
        From `swiftmargin.fit_regularization_path`.
    problem : int, default=0
        The class, label or output, as a row of ``coef_``.
    feature_names : sequence of str, optional
        By default the column indices.
    ax : matplotlib.axes.Axes, optional
        By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
    """
    n_problems, n_features = path.sparse_coefs[0].shape
    problem = check_integer("problem", problem, low=0, high=n_problems - 1)
    if feature_names is not None and len(feature_names) != n_features:
        raise ValueError(f"feature_names has {len(feature_names)} names for {n_features} columns.")
    order = np.argsort(path.Cs)
    rows = sparse.vstack([path.sparse_coefs[index][[problem]] for index in order], format="csr")
    columns = np.unique(rows.indices)
    coefs = rows[:, columns].toarray()
    entry_order = np.lexsort((-abs(coefs).max(axis=0), (coefs != 0).argmax(axis=0)))
    if ax is None:
        ax = pyplot.subplots(layout="constrained")[1]

    ax.set(xscale="log", xlabel="C", ylabel="coefficient")
    labeled, others = np.split(entry_order, [_MAX_LABELS])
    ax.plot(path.Cs[order], coefs[:, others], color="0.75", linewidth=0.5)
    if lines := ax.plot(path.Cs[order], coefs[:, labeled]):
        names = range(n_features) if feature_names is None else feature_names
        legend = ax.legend(lines, [str(names[column]) for column in columns[labeled]])
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def _group_runs(
    results: Result | Sequence[Result] | Mapping[str, Result | Sequence[Result]],
) -> list[tuple[str, Sequence[Result]]]:
    if isinstance(results, Mapping):
        groups = [(str(label), _as_runs(runs)) for label, runs in results.items()]
    else:
        groups = [(f"{run.method}, step {run.step:.3g}", [run]) for run in _as_runs(results)]
    if not groups:
        raise ValueError("results must contain at least one Result.")
    return groups


def _as_runs(results: Result | Sequence[Result]) -> Sequence[Result]:
    runs = results if isinstance(results, Sequence) else [results]
    if not runs or not all(isinstance(run, Result) for run in runs):
        raise ValueError(f"results must contain one or more Result objects, not {results!r}.")
    return runs


def _align_runs(runs: Sequence[Result], against: str) -> tuple[Floats, Floats]:
    """Return the longest run's x values, and each run's most recent loss at those values."""
    x_by_run = [getattr(run.history, against) for run in runs]
    longest = max(x_by_run, key=lambda x: x[-1])
    latest = [np.maximum(np.searchsorted(x, longest, side="right") - 1, 0) for x in x_by_run]
    return longest, np.array([run.history.loss[k] for run, k in zip(runs, latest, strict=True)])
