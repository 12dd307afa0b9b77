"""Grid search over C, with a regularization path for each fold."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from swiftmargin._model_selection.cross_validation import find_worst_result, run_fold_steps
from swiftmargin._model_selection.folds import Fold, validate_folds
from swiftmargin._model_selection.grid import build_grid
from swiftmargin._model_selection.merging import merge_columns
from swiftmargin._model_selection.metrics import Scorer, compute_smooth_loss, create_scorer
from swiftmargin._model_selection.path import RegularizationPath
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitResult
from swiftmargin._validation.arrays import Floats

_MAX_EXTENSION_STEPS = 4
"""The default grid's step is at most 2/3 of a decade, so this many stay within three decades."""
_TIE_TOLERANCE = 1e-12
"""Mean scores within this relative distance differ only by the rounding of their sums."""


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    folds: Sequence[Fold]
    Cs: int | ArrayLike | None = None
    """None is the default grid, which is extended while the best C is at one of its ends."""
    scorer: Scorer | None = None
    """Called by one thread at a time. None is the default of ``create_scorer``."""


@dataclass(frozen=True)
class SearchResult:
    Cs: Floats
    scores: Floats
    """Of shape (n_folds, len(Cs)). Higher is better."""
    smooth_losses: Floats
    """The held-out losses, of shape (n_folds, len(Cs)); see ``compute_smooth_loss``."""
    worst_fit: FitResult
    """The fit with the largest gap."""

    @property
    def mean_scores(self) -> Floats:
        """Excludes folds that score NaN at every C, as ROC AUC does with only one test class."""
        is_defined = ~np.isnan(self.scores).all(axis=1)
        means: Floats = self.scores[is_defined if is_defined.any() else slice(None)].mean(axis=0)
        return means

    @property
    def best_index(self) -> int:
        """The best mean score wins. Ties go to the lowest smooth loss, then to the smallest C."""
        means = self.mean_scores
        if np.isnan(means).all():
            fold_index = np.argwhere(np.isnan(self.scores))[0, 0]
            raise ValueError(
                f"No C can be selected: the score is NaN on fold {fold_index}. "
                "Use folds that contain every class, or another scoring."
            )
        is_best = np.isclose(means, np.nanmax(means), rtol=_TIE_TOLERANCE, atol=0)
        return int(np.lexsort((self.Cs, self.smooth_losses.mean(axis=0), ~is_best))[0])

    @property
    def best_C(self) -> float:
        return float(self.Cs[self.best_index])

    @property
    def best_score(self) -> float:
        return float(self.mean_scores[self.best_index])

    def to_attributes(self) -> dict[str, float | Floats]:
        """Return the fitted attributes of a cross-validation estimator."""
        best = {"C_": self.best_C, "best_score_": self.best_score}
        return best | {"Cs_": self.Cs, "scores_": self.scores}


def search_grid(
    training: TrainingSet, options: PenalizedOptions, search: SearchOptions
) -> SearchResult:
    """Score every C on every fold, within ``options.max_seconds`` in total."""
    deadline = Deadline(options.max_seconds)
    folds, grid = validate_folds(training, search.folds), build_grid(search.Cs, training, options)
    scorer = search.scorer or create_scorer(None, training)
    training = merge_columns(training, options)
    result = _score_grid(training, folds, grid, options, scorer)
    for _ in range(_MAX_EXTENSION_STEPS if search.Cs is None else 0):
        seconds = deadline.allocate_seconds()
        # With an L1 term, every weight is zero at the first value and below it.
        is_at_start = result.best_index == 0 and options.l1_ratio == 0
        if not (is_at_start or result.best_index == len(result.Cs) - 1) or seconds == 0:
            break
        step = grid[1] / grid[0]
        Cs = np.array([result.best_C * step if result.best_index else result.best_C / step])
        extension = _score_grid(training, folds, Cs, replace(options, max_seconds=seconds), scorer)
        results = (result, extension) if result.best_index else (extension, result)
        result = SearchResult(
            np.hstack([item.Cs for item in results]),
            np.hstack([item.scores for item in results]),
            np.hstack([item.smooth_losses for item in results]),
            find_worst_result(item.worst_fit for item in results),
        )
    return result


def _score_grid(
    training: TrainingSet,
    folds: Sequence[Fold],
    Cs: Floats,
    options: PenalizedOptions,
    scorer: Scorer,
) -> SearchResult:
    order = np.argsort(Cs, kind="stable")
    scores, smooth_losses = np.empty((2, len(folds), len(Cs)))
    paths: dict[int, RegularizationPath] = {}
    results: dict[tuple[int, int], FitResult] = {}
    scorer_lock = threading.Lock()

    def run_step(fold_index: int, step: int, fit_options: PenalizedOptions) -> None:
        fold, score_index = folds[fold_index], (fold_index, order[step])
        if step == 0:
            paths[fold_index] = RegularizationPath(training.restrict_to_rows(fold.train))
        fit_options = replace(fit_options, C=float(Cs[order[step]]))
        fit = paths[fold_index].fit_next(fit_options)
        if step == len(Cs) - 1:
            del paths[fold_index]  # Frees its duals.
        results[fold_index, step] = fit.result
        smooth_losses[score_index] = compute_smooth_loss(training, fit.model, fold.test)
        with scorer_lock:  # A user's scorer need not be thread-safe.
            scores[score_index] = scorer(training, fit, fold, fit_options)

    run_fold_steps(len(folds), len(Cs), options, run_step)
    worst_fit = find_worst_result(results[key] for key in sorted(results))
    return SearchResult(Cs, scores, smooth_losses, worst_fit)
