"""Search, fit and calibration: the training pipeline of the estimators and the command line."""

from dataclasses import dataclass, replace

from swiftmargin._model_selection.calibration import calibrate_model
from swiftmargin._model_selection.cross_validation import find_worst_result
from swiftmargin._model_selection.merging import merge_columns
from swiftmargin._model_selection.path import fit_training_set
from swiftmargin._model_selection.search import SearchOptions, SearchResult, search_grid
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.diagnosis import format_convergence_warning
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitResult, PenalizedFit

# Fractions of the remaining time. A stage that finishes early leaves the rest to later stages.
_SEARCH_TIME_FRACTION = 0.75
_FIT_TIME_FRACTION_BEFORE_CALIBRATION = 0.5


@dataclass(frozen=True)
class TrainingResult:
    fit: PenalizedFit
    options: PenalizedOptions
    """The caller's options, with the C that the search selected."""
    search: SearchResult | None = None
    worst_fold: FitResult | None = None
    """The fit with the largest gap among those of the search and the calibration."""

    @property
    def warnings(self) -> list[str]:
        """One message for each kind of fit that missed ``tol``."""
        messages = [
            format_convergence_warning(self.fit.result, self.options, self.fit.largest_entry)
        ]
        if self.worst_fold and (text := format_convergence_warning(self.worst_fold, self.options)):
            messages.append(f"On a fold: {text}")
        return [message for message in messages if message]


def train_model(
    training: TrainingSet,
    options: PenalizedOptions,
    *,
    search: SearchOptions | None = None,
    probability: bool = False,
    start: PenalizedFit | None = None,
    keep_duals: bool = False,
) -> TrainingResult:
    """Select C if ``search`` is given, fit all rows, and calibrate if ``probability`` is set.

    ``options.max_seconds`` limits the whole call. Calibration uses the folds of ``search``.
    """
    deadline = Deadline(options.max_seconds)

    def allocate_time(fraction: float) -> PenalizedOptions:
        return replace(options, max_seconds=deadline.allocate_seconds(fraction))

    search_result, fold_results, fold_training = None, [], training
    if search is not None:
        fold_training = merge_columns(training, options)
        search_result = search_grid(fold_training, allocate_time(_SEARCH_TIME_FRACTION), search)
        options = replace(options, C=search_result.best_C)
        fold_results.append(search_result.worst_fit)
    fit_options = allocate_time(_FIT_TIME_FRACTION_BEFORE_CALIBRATION if probability else 1.0)
    fit = fit_training_set(training, fit_options, start=start, keep_duals=keep_duals)
    if probability:
        folds = None if search is None else search.folds
        model, worst_fit = calibrate_model(fit.model, fold_training, allocate_time(1.0), folds)
        fit = replace(fit, model=model)
        fold_results.append(worst_fit)
    worst_fold = find_worst_result(fold_results) if fold_results else None
    return TrainingResult(fit, options, search_result, worst_fold)
