"""Trains and cross-validates the one-class SVM. Its labels are read as real targets."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from swiftmargin._cli import reports
from swiftmargin._cli.console import Console, Summary
from swiftmargin._cli.train_options import Parameters
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model_selection.cross_validation import find_worst_result, predict_folds
from swiftmargin._model_selection.folds import Fold, make_folds
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.one_class import DEFAULT_NU, fit_one_class, format_centering_warning
from swiftmargin._training.options import PenalizedOptions
from swiftmargin._training.results import FitResult
from swiftmargin._validation.targets import RealTargets


def fit_model(
    training: TrainingSet, parameters: Parameters, _: Namespace, console: Console
) -> SavedModel:
    nu, options = _build_options(parameters, console)
    fit = fit_one_class(training.data, np.ones(training.data.n_rows), nu, options)
    reports.report_result(fit.result, {"nu": nu}, f"the one-class SVM with nu = {nu:g}", console)
    _warn_about_result(fit.result, options, console, "The fit")
    return SavedModel(
        estimator_name="LinearOneClassSVM",
        parameters=parameters,
        model=fit.model,
        training={"result_": fit.result},
    )


def run_cross_validation(
    training: TrainingSet, parameters: Parameters, arguments: Namespace, console: Console
) -> tuple[Summary, str]:
    """Score the held-out predictions, -1 or +1, against the labels, as LIBLINEAR does."""
    assert isinstance(training.targets, RealTargets)
    nu, options = _build_options(parameters, console)
    labels = training.targets.values[0]
    folds = make_folds(training, arguments.cv, shuffle_seed=arguments.seed)

    def fit_fold(
        subset: TrainingSet, fold_options: PenalizedOptions
    ) -> tuple[LinearModel, FitResult]:
        fit = fit_one_class(subset.data, subset.compute_weights(), nu, fold_options)
        return fit.model, fit.result

    def compute_correct_mask(model: LinearModel, fold: Fold) -> Any:
        return model.predict(training.view_rows(fold.test)) == labels[fold.test]

    correct_masks, results = predict_folds(training, folds, options, fit_fold, compute_correct_mask)
    _warn_about_result(find_worst_result(results), options, console, "A fold")
    accuracy = float(np.concatenate(correct_masks).mean())
    summary = {"n_folds": len(folds), "accuracy": accuracy}
    return summary, f"Cross Validation Accuracy = {100 * accuracy:g}%"


def _build_options(parameters: Parameters, console: Console) -> tuple[float, PenalizedOptions]:
    options = PenalizedOptions(**{key: parameters[key] for key in parameters.keys() - {"nu"}})
    return parameters.get("nu", DEFAULT_NU), replace(options, verbose=console.shows_progress)


def _warn_about_result(
    result: FitResult, options: PenalizedOptions, console: Console, subject: str
) -> None:
    reports.warn_if_unconverged(result, options, console, subject)
    if message := format_centering_warning(result):
        console.warn(message)
