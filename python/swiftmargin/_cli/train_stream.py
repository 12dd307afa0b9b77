"""``train --stream``: one pass over DATA in batches, with parsing on another thread."""

import itertools
import sys
import time
from argparse import Namespace
from collections.abc import Generator
from dataclasses import fields, replace

import numpy as np

from swiftmargin._cli import input_data, paths, reports
from swiftmargin._cli.console import Console, format_count
from swiftmargin._cli.stream_flags import DEFAULT_BATCH_SIZE, resolve_stream_parameters
from swiftmargin._cli.stream_labels import LabelEncoder
from swiftmargin._core import base
from swiftmargin._io import model_file
from swiftmargin._io.layout import Layout, infer_zero_based
from swiftmargin._io.read_ahead import read_ahead
from swiftmargin._io.rows import Labels, Rows
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._io.sources import get_source_name
from swiftmargin._io.store import is_store
from swiftmargin._io.svmlight import BLOCK_BYTES, ProgressCallback, SvmlightReader
from swiftmargin._model.absent_classes import reset_absent_classes
from swiftmargin._model.linear_model import LinearModel, check_model_size
from swiftmargin._model_selection.cross_validation import find_worst_result
from swiftmargin._training.options import REGRESSOR_LOSSES, PenalizedOptions
from swiftmargin._training.precision import Precision, slice_padded
from swiftmargin._training.results import FitResult
from swiftmargin._training.streaming import compute_batch_update
from swiftmargin._validation.arrays import Floats, as_dataset
from swiftmargin._validation.errors import offset_error_rows
from swiftmargin._validation.parameters import resolve_thread_count
from swiftmargin._validation.targets import (
    ClassTargets,
    Targets,
    apply_class_weight,
)


def train_on_stream(arguments: Namespace, console: Console) -> SavedModel:
    start_time = time.perf_counter()
    resumed = None if arguments.resume is None else model_file.read_model(arguments.resume)
    trainer = _StreamTrainer(arguments, resumed, console)
    with console.show_read_progress(arguments.data) as on_progress:
        for block in read_ahead(_read_blocks(arguments, resumed, on_progress)):
            trainer.add_block(block)
    return trainer.finish(time.perf_counter() - start_time)


def _read_blocks(
    arguments: Namespace, resumed: SavedModel | None, on_progress: ProgressCallback
) -> Generator[Rows]:
    """A block's layout covers the file so far, so it can grow, and can change to base 0."""
    request = input_data.get_layout_request(arguments)
    min_features = 0 if resumed is None else resumed.model.coef.shape[1]
    if resumed is not None and resumed.zero_based:
        if request.zero_based is False:
            raise ValueError(f"{arguments.resume} was trained with --index-base 0.")
        request = replace(request, zero_based=True)
    # At exit, Python could not close a buffered standard input that this thread is reading.
    is_pipe = arguments.data == "-"
    source = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer) if is_pipe else arguments.data
    if is_store(source):
        rows = input_data.open_data_store(arguments)
        if request.zero_based and not rows.layout.zero_based:
            raise ValueError(
                f"The indices of {arguments.resume} start at 0, but {source} was stored with "
                "--index-base 1. Convert the text again with --index-base 0."
            )
        yield rows
        return
    n_threads = max(resolve_thread_count(arguments.threads) // 2, 1)
    reader = SvmlightReader(source, request, n_threads=n_threads, on_progress=on_progress)
    for block in reader.read_blocks(BLOCK_BYTES):
        if resumed is not None and resumed.zero_based is None and request.zero_based is None:
            zero_based = infer_zero_based([block.index_range], min_features)
            if zero_based is None:
                raise ValueError(f"{arguments.resume} has no index base. Add --index-base 0 or 1.")
            request = replace(request, zero_based=zero_based)
        if request.zero_based is False and block.index_range.has_index_zero:
            raise ValueError(f"{get_source_name(source)} has index 0. Add --index-base 0.")
        yield block.apply_layout(request.resolve([block.index_range]))


def _view_rows(block: Rows, start: int, stop: int, n_features: int) -> base.Matrix:
    """SciPy's slices would copy the entries."""
    X = block.X
    entries = slice(X.indptr[start], X.indptr[stop])
    offsets = X.indptr[start : stop + 1] - entries.start
    return base.Matrix.csr(X.data[entries], X.indices[entries], offsets, n_features)


class _StreamTrainer:
    _encoder: LabelEncoder
    _last_result: FitResult

    def __init__(self, arguments: Namespace, resumed: SavedModel | None, console: Console) -> None:
        self._arguments, self._resumed, self._console = arguments, resumed, console
        self._name = get_source_name(paths.resolve_source(arguments.data))
        self._parameters = resolve_stream_parameters(arguments, resumed, console)
        names = {field.name for field in fields(PenalizedOptions)} & self._parameters.keys()
        options = PenalizedOptions(**{name: self._parameters[name] for name in names})
        # The parser has the other threads.
        self._n_threads = (resolve_thread_count(options.n_threads) + 1) // 2
        self._options = replace(options, n_threads=self._n_threads)
        self._model: LinearModel | None = None
        self._precision: Precision | None = None
        self._worst_result: FitResult | None = None
        self._fit_result: FitResult | None = None
        self._layout, self._feature_names = Layout(zero_based=True, n_features=0), None
        self._row_count = self._entry_count = self._dropped_count = 0
        self._loss_sum = self._weight_sum = 0.0
        if resumed is None:
            return
        is_from_fit = "n_samples_seen_" not in resumed.training
        self._model = reset_absent_classes(resumed.model) if is_from_fit else resumed.model
        self._precision = resumed.training.get("_precision")
        self._layout = Layout(resumed.zero_based is not False, resumed.model.coef.shape[1])
        self._feature_names = resumed.feature_names
        result = resumed.training.get("result_")
        if isinstance(result, FitResult) and result.scope != "last_batch":
            self._fit_result = result
        elif self._precision is None:
            console.warn(
                f"{arguments.resume} has no streaming state, so its weights count for little "
                "against new rows. Train it with --stream to keep that state."
            )

    def add_block(self, block: Rows) -> None:
        if self._row_count == 0:
            self._encoder = self._create_encoder(block.labels)
        self._resize_model(block)
        row_count, size = block.X.shape[0], self._arguments.batch_size or DEFAULT_BATCH_SIZE
        batch_count = -(-row_count // size)
        bounds = (row_count * index // batch_count for index in range(batch_count + 1))
        for start, stop in itertools.pairwise(bounds):
            with offset_error_rows(self._row_count):
                X = _view_rows(block, start, stop, self._layout.n_features)
                self._update_model(X, block.labels.slice_rows(start, stop))
            self._row_count += X.n_rows
        self._entry_count += block.X.nnz
        self._dropped_count += block.n_dropped

    def finish(self, seconds: float) -> SavedModel:
        if self._model is None or self._worst_result is None:
            raise ValueError(f"--class-weight is zero for every class that occurs in {self._name}.")
        layout, classes, previous = self._layout, self._encoder.classes, self._resumed
        input_data.warn_about_dropped_entries(self._dropped_count, layout, self._console)
        reports.warn_if_unconverged(self._worst_result, self._options, self._console, "A batch")
        loss = self._loss_sum / self._weight_sum
        summary = {
            "n_samples": self._row_count,
            "n_features": layout.n_features,
            "n_entries": self._entry_count,
            "index_base": layout.index_base,
            "loss": self._options.loss,
            "C": self._options.C,
            "converged": self._worst_result.converged,
            "progressive_loss": loss,
            "seconds": seconds,
        }
        self._console.report(
            summary | ({} if classes is None else {"classes": classes}),
            f"Streamed {format_count(self._row_count, 'row')} and "
            f"{format_count(layout.n_features, 'column')} in {seconds:.2f} s: progressive "
            f"{self._options.loss} loss {loss:.6g}",
        )
        seen_count = 0 if previous is None else previous.training.get("n_samples_seen_", 0)
        return SavedModel(
            estimator_name="LinearRegressor" if classes is None else "LinearClassifier",
            parameters=self._parameters,
            model=self._model,
            class_order=None if previous is None else previous.class_order,
            zero_based=layout.zero_based,
            feature_names=self._feature_names,
            training={
                "result_": self._last_result,
                "n_samples_seen_": seen_count + self._row_count,
                "_precision": self._precision,
            },
        )

    def _create_encoder(self, labels: Labels) -> LabelEncoder:
        if self._options.loss in REGRESSOR_LOSSES:
            return LabelEncoder()
        if self._resumed is not None:
            return LabelEncoder.from_model(self._resumed.model, self._arguments)
        return LabelEncoder.from_first_block(labels, self._arguments, self._name)

    def _resize_model(self, block: Rows) -> None:
        """Add the block's new columns. The first index 0 adds one in front."""
        start = -1 if block.layout.zero_based and not self._layout.zero_based else 0
        width, n_problems = self._layout.n_features, self._encoder.n_problems
        min_features = 0
        if self._resumed is not None:
            is_shifted = block.layout.zero_based and self._resumed.zero_based is False
            min_features = self._resumed.model.coef.shape[1] + is_shifted
            if (self._arguments.n_features or min_features) < min_features:
                raise ValueError(
                    f"--n-features is below the {min_features:,} of {self._arguments.resume}"
                    f"{' with feature 0 added' if is_shifted else ''}."
                )
            if start:
                self._console.warn(
                    f"The indices of {self._name} start at 0 and those of {self._arguments.resume} "
                    "at 1, so the model gains feature 0. Every other index keeps its weight."
                )
        n_features = self._arguments.n_features or max(block.layout.n_features, min_features)
        self._layout = Layout(block.layout.zero_based, n_features)
        if self._arguments.n_features is None and n_features > 2 * width:
            input_data.check_index_range(block, n_problems, self._name)
        if self._model is None or (start, n_features) == (0, width):
            return
        check_model_size(2 * n_problems, n_features)
        stop, self._feature_names = start + n_features, None
        coef = slice_padded(self._model.to_dense().coef.T, start, stop).T
        self._model = replace(self._model, coef=coef)
        if self._precision is not None:
            self._precision = self._precision.select_columns(n_problems, start, stop)

    def _update_model(self, X: base.Matrix, labels: Labels) -> None:
        targets = self._encoder.encode(labels)
        weights = self._compute_weights(targets, X.n_rows)
        if not weights.any():
            return
        data, factor = as_dataset(X, self._n_threads), self._parameters.get("forgetting_factor", 1)
        update = compute_batch_update(
            data,
            targets,
            weights,
            self._options,
            factor,
            self._model,
            self._precision,
            self._fit_result,
        )
        with update.transaction:
            self._model, self._precision = update.model, update.precision
        self._last_result = update.result
        self._worst_result = find_worst_result([self._worst_result or update.result, update.result])
        self._loss_sum += update.initial_loss
        self._weight_sum += weights.sum()
        if (row_count := self._row_count + X.n_rows).bit_length() > self._row_count.bit_length():
            loss = self._loss_sum / self._weight_sum
            self._console.report({}, f"{row_count:>15,} rows: progressive loss {loss:.6g}")

    def _compute_weights(self, targets: Targets, row_count: int) -> Floats:
        """Apply ``class_weight``, which may be 0 for all the rows of a batch."""
        class_weight = self._parameters.get("class_weight")
        if class_weight is None or not isinstance(targets, ClassTargets):
            return np.ones(row_count)
        if targets.codes is None:
            raise ValueError("--class-weight needs one label for each row.")
        class_count = len(targets.classes)
        one_row_per_class = ClassTargets.from_codes(targets.classes, np.arange(class_count))
        factors = apply_class_weight(one_row_per_class, class_weight, np.ones(class_count))
        return factors[targets.codes]
