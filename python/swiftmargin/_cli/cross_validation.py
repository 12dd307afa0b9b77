"""``train -v`` and ``train -C``, which report scores and write no model."""

import math
from argparse import Namespace
from dataclasses import replace

import numpy as np

from swiftmargin._cli import reports
from swiftmargin._cli.console import Console, Summary
from swiftmargin._cli.train_options import EPSILON_LOSSES, Parameters
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model_selection.cross_validation import (
    cross_validate,
    find_worst_result,
    fit_penalized_model,
)
from swiftmargin._model_selection.folds import DEFAULT_FOLD_COUNT, Fold, make_folds
from swiftmargin._model_selection.metrics import create_scorer
from swiftmargin._model_selection.search import SearchOptions, search_grid
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.deadline import Deadline
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._validation.targets import ClassTargets, RealTargets
lazy from swiftmargin._sgd.perceptron import PerceptronOptions, PerceptronResult, fit_perceptron

# The grids of LIBLINEAR's -C.
_MAX_CLASSIFIER_C, _MAX_REGRESSOR_C = 2**10, 2**20
_MIN_INITIAL_C = 2.0**-60
_EPSILON_STEPS = 20


def fit_perceptron_model(
    training: TrainingSet, options: PerceptronOptions
) -> tuple[LinearModel, PerceptronResult]:
    assert isinstance(training.targets, ClassTargets)
    return fit_perceptron(training.data, training.targets, training.compute_weights(), options)


def run_cross_validation(
    training: TrainingSet, parameters: Parameters, arguments: Namespace, console: Console
) -> tuple[Summary, str]:
    """Pool the held-out predictions, as LIBLINEAR does. --scoring is averaged over the folds."""
    folds = _make_shuffled_folds(training, arguments)
    if arguments.perceptron:
        perceptron_options = PerceptronOptions(**parameters, verbose=console.shows_progress)
        metrics, _ = cross_validate(training, folds, perceptron_options, fit_perceptron_model)
    else:
        options = PenalizedOptions(**parameters, verbose=console.shows_progress)
        if arguments.scoring:
            scorer = create_scorer(arguments.scoring, training)
            single_C = SearchOptions(folds=folds, Cs=[options.C], scorer=scorer)
            search = search_grid(training, options, single_C)
            metrics = {"scoring": arguments.scoring, "score": search.best_score}
            results = [search.worst_fit]
        else:
            metrics, results = cross_validate(training, folds, options, fit_penalized_model)
        reports.warn_if_unconverged(find_worst_result(results), options, console, "A fold")
    if arguments.scoring:
        lines = [f"{arguments.scoring} = {metrics['score']:g}"]
    elif isinstance(training.targets, RealTargets):
        lines = reports.format_regression_metrics(metrics)
    else:
        lines = [f"Accuracy = {100 * metrics['accuracy']:g}%"]
    return {"n_folds": len(folds)} | metrics, "\n".join(f"Cross Validation {x}" for x in lines)


def run_parameter_search(
    training: TrainingSet, parameters: Parameters, arguments: Namespace, console: Console
) -> tuple[Summary, str]:
    """Search LIBLINEAR's grids of C and epsilon."""
    options = PenalizedOptions(**parameters, verbose=console.shows_progress)
    is_regression = isinstance(training.targets, RealTargets)
    max_C = _MAX_REGRESSOR_C if is_regression else _MAX_CLASSIFIER_C
    initial_C = arguments.C or _compute_initial_C(training, options)
    Cs = initial_C * 2.0 ** np.arange(max(math.floor(math.log2(max_C / initial_C)), 0) + 1)
    scorer = create_scorer(arguments.scoring, training)
    grid = SearchOptions(folds=_make_shuffled_folds(training, arguments), Cs=Cs, scorer=scorer)
    epsilons = _build_epsilon_grid(training, options, arguments)
    deadline = Deadline(options.max_seconds)
    searches = []
    for index, epsilon in enumerate(epsilons):
        seconds = deadline.allocate_seconds(1 / (len(epsilons) - index))
        search_options = replace(options, epsilon=epsilon, max_seconds=seconds)
        searches.append(search_grid(training, search_options, grid))
    worst_fit = find_worst_result(search.worst_fit for search in searches)
    reports.warn_if_unconverged(worst_fit, options, console, "A fold")
    best_index = int(np.argmax([search.best_score for search in searches]))
    if searches[best_index].best_C == Cs[-1]:
        console.warn(f"The best C is the maximum of the grid, {Cs[-1]:g}.")
    return reports.summarize_search(
        searches[best_index],
        arguments.scoring,
        options.loss,
        epsilon=epsilons[best_index] if options.loss in EPSILON_LOSSES else None,
    )


def _make_shuffled_folds(training: TrainingSet, arguments: Namespace) -> list[Fold]:
    return make_folds(training, arguments.cv or DEFAULT_FOLD_COUNT, shuffle_seed=arguments.seed)


def _compute_initial_C(training: TrainingSet, options: PenalizedOptions) -> float:
    """Below 1 / (2 n max ||x||^2) every row violates the margin, and C only scales the model."""
    data = training.data
    # A standardized row has a mean squared norm of n_columns.
    max_squared_norm = float(data.n_columns if options.standardize else data.squared_norms.max())
    max_squared_norm += (options.intercept_scaling or 0) ** 2
    curvature = 1 if options.loss in ("logistic", "multinomial") else 2
    bound = 1 / max(curvature * data.n_rows * max_squared_norm, 1 / _MAX_CLASSIFIER_C)
    return max(2.0 ** math.floor(math.log2(bound)), _MIN_INITIAL_C)


def _build_epsilon_grid(
    training: TrainingSet, options: PenalizedOptions, arguments: Namespace
) -> list[float]:
    """Return the multiples of max |y| / 20 below max |y|, and at most -p if that is given."""
    if not isinstance(training.targets, RealTargets) or options.loss not in EPSILON_LOSSES:
        return [options.epsilon]
    grid = np.abs(training.targets.values).max() * np.arange(_EPSILON_STEPS) / _EPSILON_STEPS
    limit = math.inf if arguments.epsilon is None else arguments.epsilon
    return [epsilon for epsilon in np.unique(grid).tolist() if epsilon <= limit]
