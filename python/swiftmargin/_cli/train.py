"""Train a model on DATA, and write it to MODEL."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from swiftmargin._cli import cross_validation, one_class, paths, reports
from swiftmargin._cli.console import Console, format_count
from swiftmargin._cli.input_data import read_labeled_data, summarize_size
from swiftmargin._cli.stream_flags import STREAM_FLAGS
from swiftmargin._cli.train_options import (
    Parameters,
    apply_label_weights,
    is_one_class,
    reject_flags,
    resolve_parameters,
)
from swiftmargin._io import liblinear, liblinear_writer, model_file
from swiftmargin._io.class_order import compute_liblinear_order
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._model_selection.folds import DEFAULT_FOLD_COUNT, make_folds
from swiftmargin._model_selection.metrics import create_scorer
from swiftmargin._model_selection.pipeline import train_model
from swiftmargin._model_selection.search import SearchOptions
from swiftmargin._model_selection.training_set import TrainingSet
from swiftmargin._training.fit import create_zero_model
from swiftmargin._training.options import REGRESSOR_LOSSES, PenalizedOptions
from swiftmargin._validation.arrays import validate_matrix
from swiftmargin._validation.parameters import resolve_thread_count
from swiftmargin._validation.targets import ClassTargets
lazy from swiftmargin._cli.train_stream import train_on_stream
lazy from swiftmargin._sgd.perceptron import PerceptronOptions


def run(arguments: Namespace) -> None:
    has_search = arguments.search or arguments.Cs is not None
    is_evaluation = arguments.find_parameters or (arguments.cv and not has_search)
    console = Console(arguments, output_name=None if is_evaluation else arguments.model)
    if arguments.stream or arguments.resume is not None:
        _train_and_save(partial(train_on_stream, arguments, console), arguments, console)
    else:
        reject_flags(arguments, STREAM_FLAGS, "needs --stream")
        parameters, arguments.search = resolve_parameters(arguments, console), has_search
        if is_evaluation:
            _evaluate(parameters, arguments, console)
        else:
            _train_and_save(partial(_train, parameters, arguments, console), arguments, console)
    console.finish()


def _evaluate(parameters: Parameters, arguments: Namespace, console: Console) -> None:
    if arguments.model is not None or arguments.probability or arguments.format == "liblinear":
        console.warn("-v and -C write no model. To select C and write a model, use --search.")
    training, _ = _read_training_set(parameters, arguments, console, allow_single_class=False)
    if arguments.find_parameters:
        result = cross_validation.run_parameter_search(training, parameters, arguments, console)
    elif is_one_class(arguments):
        result = one_class.run_cross_validation(training, parameters, arguments, console)
    else:
        result = cross_validation.run_cross_validation(training, parameters, arguments, console)
    console.report(*result, is_result=True)


def _train_and_save(
    train: Callable[[], SavedModel], arguments: Namespace, console: Console
) -> None:
    name = _resolve_output_name(arguments)
    # The output is opened first, so that a missing or read-only directory fails before training.
    with paths.open_output(name) as file:
        saved = train()
        if arguments.format == "liblinear":
            liblinear_writer.write_model(file, saved, arguments.liblinear_solver)
        else:
            model_file.write_model(file, saved)
    console.report(
        {"estimator": saved.estimator_name, "model": name},
        f"Wrote the model to {'standard output' if name == '-' else name}",
    )


def _train(parameters: Parameters, arguments: Namespace, console: Console) -> SavedModel:
    if arguments.probability and arguments.format == "liblinear":
        message = "LIBLINEAR's model file cannot store the calibration of --probability"
        if parameters["loss"] != "logistic":
            raise ValueError(f"{message}.")
        console.warn(f"{message}, so the logistic probabilities are uncalibrated.")
        arguments.probability = False
    follows_liblinear = arguments.liblinear_solver is not None
    training, zero_based = _read_training_set(
        parameters, arguments, console, allow_single_class=follows_liblinear
    )
    targets = training.targets
    if arguments.format == "liblinear":
        options = PenalizedOptions(loss=parameters.get("loss", PenalizedOptions.loss))
        liblinear_writer.check_writable(create_zero_model(targets, 1, options), zero_based)
    fit_model = _fit_perceptron if arguments.perceptron else _fit_penalized
    fit_model = one_class.fit_model if is_one_class(arguments) else fit_model
    class_order = None
    if follows_liblinear and isinstance(targets, ClassTargets) and targets.codes is not None:
        class_order = compute_liblinear_order(targets.classes, targets.codes)
        fit_model = _fit_single_class if len(targets.classes) == 1 else fit_model
    saved = fit_model(training, parameters, arguments, console)
    return replace(saved, zero_based=zero_based, class_order=class_order)


def _resolve_output_name(arguments: Namespace) -> str:
    name: str | None = arguments.model
    if name is None:
        if arguments.data == "-":
            raise ValueError("MODEL is required when DATA is standard input.")
        name = f"{Path(arguments.data).name}.model"
    paths.check_output_path(name, arguments.data, may_replace="model")
    if name == "-" and arguments.format != "liblinear" and sys.stdout.isatty():
        raise ValueError("A model file is binary. Redirect standard output, or name a file.")
    return name


def _read_training_set(
    parameters: Parameters, arguments: Namespace, console: Console, *, allow_single_class: bool
) -> tuple[TrainingSet, bool]:
    """Return the validated data, and whether the file's indices are 0-based."""
    start_time = time.perf_counter()
    is_regression = parameters.get("loss") in REGRESSOR_LOSSES or is_one_class(arguments)
    data = read_labeled_data(
        arguments, console, is_regression=is_regression, allow_single_class=allow_single_class
    )
    matrix, dataset = validate_matrix(data.rows.X, resolve_thread_count(arguments.threads))
    summary, size = summarize_size(data.rows)
    if isinstance(data.targets, ClassTargets):
        summary["classes"] = data.targets.classes
        nouns = ("label",) if data.targets.codes is None else ("class", "classes")
        size += f", {format_count(len(data.targets.classes), *nouns)}"
    summary["reading_seconds"] = seconds = time.perf_counter() - start_time
    console.report(summary, f"Read {size} in {seconds:.2f} s")
    training = TrainingSet(matrix, dataset, data.targets, np.ones(dataset.n_rows))
    return apply_label_weights(training, arguments, console), data.rows.layout.zero_based


def _fit_penalized(
    training: TrainingSet, parameters: Parameters, arguments: Namespace, console: Console
) -> SavedModel:
    options = PenalizedOptions(**parameters, verbose=console.shows_progress)
    n_folds, search_options = arguments.cv or DEFAULT_FOLD_COUNT, None
    if arguments.search:
        folds, scorer = make_folds(training, n_folds), create_scorer(arguments.scoring, training)
        search_options = SearchOptions(folds=folds, Cs=arguments.Cs, scorer=scorer)
    trained = train_model(
        training, options, search=search_options, probability=arguments.probability
    )
    search, model = trained.search, trained.fit.model
    is_regression = model.classes is None
    if search:
        console.report(*reports.summarize_search(search, arguments.scoring, options.loss))
    reports.report_fit(trained.fit.result, trained.options, console)
    reports.warn_if_unconverged(trained.worst_fold, options, console, "A fold")

    name = "LinearClassifier"
    state: dict[str, object] = {"result_": trained.fit.result}
    extra = {"class_weight": training.class_weight, "probability": arguments.probability}
    if is_regression:  # Unlike LinearRegressorCV, this can be saved in format version 1.
        name, extra = "LinearRegressor", {"C": trained.options.C}
    elif search:
        name = "LinearClassifierCV"
        extra |= {"cv": len(search.scores), "scoring": arguments.scoring}
        extra |= {} if arguments.Cs is None else {"Cs": arguments.Cs}
        state |= search.to_attributes()
    return SavedModel(
        estimator_name=name, parameters=parameters | extra, model=model, training=state
    )


def _fit_perceptron(
    training: TrainingSet, parameters: Parameters, _: Namespace, console: Console
) -> SavedModel:
    options = PerceptronOptions(**parameters, verbose=console.shows_progress)
    model, result = cross_validation.fit_perceptron_model(training, options)
    reports.report_perceptron(result, console)
    state = {"result_": result, "n_samples_seen_": result.n_samples}
    return SavedModel(
        estimator_name="AcceleratedPerceptron", parameters=parameters, model=model, training=state
    )


def _fit_single_class(
    training: TrainingSet, parameters: Parameters, _: Namespace, console: Console
) -> SavedModel:
    assert isinstance(training.targets, ClassTargets)
    classes = training.targets.classes
    console.warn(f"The data has only one class, so the model always predicts {classes[0]}.")
    model = liblinear.create_single_class_model(
        classes, training.data.n_columns, parameters["loss"]
    )
    return SavedModel(estimator_name="LinearClassifier", parameters=parameters, model=model)
