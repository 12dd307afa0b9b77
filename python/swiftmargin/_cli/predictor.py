"""Formats predictions as lines of text, and scores them against the rows' labels."""

import json
import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from swiftmargin._cli.console import Summary
from swiftmargin._cli.reports import format_regression_metrics
from swiftmargin._io.class_order import reverse_if_binary
from swiftmargin._io.rows import Labels, Rows
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model_selection.metrics import RegressionMetrics
from swiftmargin._validation.arrays import Floats, Integers, RowSubset, as_matrix
from swiftmargin._validation.parameters import resolve_thread_count

SCORES_PER_BATCH = 2**17
_UNQUOTED_LABEL = re.compile(r'[^\s,"]+')


class Predictor:
    def __init__(self, model: LinearModel, arguments: Namespace) -> None:
        self._model, self._n_threads = model, resolve_thread_count(arguments.threads)
        self._writes_scores = arguments.scores and model.classes is not None
        self._writes_probabilities = arguments.probabilities or arguments.b == 1
        if self._writes_probabilities and not model.has_probabilities:
            raise ValueError(
                f"{arguments.model} has no probabilities. Train a classifier with --probability, "
                "--loss logistic, --loss multinomial or -s 0."
            )
        classes = np.empty(0) if model.classes is None else model.classes
        self._label_texts = np.array([_format_label(label) for label in classes], dtype=object)
        self._label_values = np.array([_convert_label_to_float(label) for label in classes])
        self._column_order = np.arange(len(classes))
        if model.task == "classes":
            self._column_order = reverse_if_binary(self._column_order)
        self._n_scored = self._n_correct = 0
        self._has_labels = False
        self._regression_metrics = RegressionMetrics()
        has_scores = model.classes is None or self._writes_scores or self._writes_probabilities
        self._batch_size = max(SCORES_PER_BATCH // len(model.intercept), 1 if has_scores else 1024)

    def format_header(self) -> str:
        if not (self._writes_scores or self._writes_probabilities):
            return ""
        return f"labels {' '.join(self._label_texts[self._column_order])}\n"

    def predict_lines(self, rows: Rows) -> Iterator[str]:
        """Yield the text of one batch of rows at a time, which bounds the score matrix."""
        matrix = as_matrix(rows.X)
        self._has_labels |= bool(len(rows.labels.values))
        for start in range(0, matrix.n_rows, self._batch_size):
            stop = min(start + self._batch_size, matrix.n_rows)
            X = RowSubset(matrix, np.arange(start, stop))
            yield "\n".join(self._predict_batch(X, rows.labels.slice_rows(start, stop))) + "\n"

    def summarize_metrics(self) -> tuple[Summary, list[str]]:
        """Return the metrics and their lines in LIBLINEAR's wording; empty if no row was scored."""
        if not (self._n_scored and self._has_labels) or np.isnan(self._label_values).any():
            return {}, []
        summary: Summary = {"n_labelled": self._n_scored}
        if self._model.task == "number":
            metrics = self._regression_metrics.summarize()
            lines = [f"{line} (regression)" for line in format_regression_metrics(metrics)]
            return summary | metrics, lines
        accuracy = self._n_correct / self._n_scored
        line = f"Accuracy = {100 * accuracy:g}% ({self._n_correct}/{self._n_scored})"
        return summary | {"n_correct": self._n_correct, "accuracy": accuracy}, [line]

    def _predict_batch(self, X: RowSubset, labels: Labels) -> Iterable[str]:
        model, n_threads = self._model, self._n_threads
        if model.task == "classes":
            lines = self._record_classes(model.predict_class_indices(X, n_threads), labels)
        elif model.task == "label_sets":
            lines = self._record_label_sets(model.predict_label_sets(X, n_threads), labels)
        else:
            lines = self._record_values(model.predict(X, n_threads).reshape(X.shape[0], -1), labels)
        if self._writes_probabilities:
            columns = model.predict_probabilities(X, n_threads)[:, self._column_order]
        elif self._writes_scores:
            columns = model.compute_scores(X, n_threads)
        else:
            return lines
        return map("{} {}".format, lines, _format_rows(columns), strict=True)

    # Each _record_* method updates the metrics, and returns the text of each row's prediction.

    def _record_classes(self, codes: Integers, labels: Labels) -> Iterable[str]:
        rows, actual = _select_single_labels(labels)
        self._n_scored += len(rows)
        self._n_correct += int(np.sum(self._label_values[codes[rows]] == actual))
        texts: Iterable[str] = self._label_texts[codes]
        return texts

    def _record_label_sets(self, predicted: Any, labels: Labels) -> Iterable[str]:
        columns, offsets = predicted.indices, predicted.indptr.tolist()
        spans = [slice(*pair) for pair in pairwise(offsets)]
        texts, values = self._label_texts[columns].tolist(), self._label_values[columns].tolist()
        pairs = zip(spans, labels.to_tuples(), strict=True)
        self._n_scored += len(spans)
        self._n_correct += sum(set(values[span]) == set(actual) for span, actual in pairs)
        return [",".join(texts[span]) for span in spans]

    def _record_values(self, values: Floats, labels: Labels) -> Iterable[str]:
        if self._model.task == "number":
            rows, actual = _select_single_labels(labels)
            self._n_scored += len(rows)
            self._regression_metrics.update(values[rows, 0], actual)
        return _format_rows(values)


def _select_single_labels(labels: Labels) -> tuple[Integers, Floats]:
    """Return the rows that have exactly one label, and their labels."""
    rows = np.flatnonzero(np.diff(labels.offsets) == 1)
    return rows, labels.values[labels.offsets[rows]]


def _format_rows(matrix: Floats) -> list[str]:
    return [" ".join(map(repr, row)) for row in matrix.tolist()]


def _format_label(label: Any) -> str:
    """Return one token. Text that contains a separator is written as a JSON string."""
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    text = str(label)
    return text if _UNQUOTED_LABEL.fullmatch(text) and text.isprintable() else json.dumps(text)


def _convert_label_to_float(label: Any) -> float:
    """Return the label as a data file would give it, or NaN if it is not a number."""
    with suppress(TypeError, ValueError):
        return float(label)
    return np.nan
