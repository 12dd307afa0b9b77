"""Reads the data of ``train`` and ``check``, and encodes its labels as targets."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swiftmargin._cli.console import Console, Summary, format_count
from swiftmargin._cli.paths import resolve_source
from swiftmargin._io.layout import Layout, LayoutRequest
from swiftmargin._io.rows import Labels, Rows
from swiftmargin._io.sources import get_source_name
from swiftmargin._io.store import is_store, open_store
from swiftmargin._io.svmlight import SvmlightReader
from swiftmargin._validation.errors import ContinuousTargetError, InputError
from swiftmargin._validation.targets import (
    ClassTargets,
    Targets,
    encode_class_targets,
    encode_real_targets,
)

# A model is rejected only if it exceeds both limits.
_MAX_UNCHECKED_WEIGHTS = 2**25
_MAX_WEIGHTS_PER_ENTRY = 1000
_MAX_UNCHECKED_CLASSES = 1000


@dataclass(frozen=True)
class LabeledData:
    rows: Rows
    y: Any
    """As the estimators take it: a vector, or an indicator matrix for multilabel data."""
    targets: Targets


def get_layout_request(arguments: Namespace) -> LayoutRequest:
    zero_based = None if arguments.index_base is None else arguments.index_base == 0
    return LayoutRequest(zero_based, arguments.n_features)


def read_labeled_data(
    arguments: Namespace, console: Console, *, is_regression: bool, allow_single_class: bool = False
) -> LabeledData:
    """Read text into memory, or map a store without a copy."""
    source = resolve_source(arguments.data)
    if is_store(source):
        rows = open_data_store(arguments)
    else:
        with open_text_reader(arguments, console) as reader:
            raw_rows = reader.read_all()
        rows = raw_rows.apply_layout(get_layout_request(arguments).resolve([raw_rows.index_range]))
    warn_about_dropped_entries(rows.n_dropped, rows.layout, console)
    name, labels = get_source_name(source), rows.labels
    if not len(labels.values):
        raise ValueError(f"{name} has no labels.")
    with name_target_errors(name):
        if labels.is_multilabel or arguments.multilabel:
            if is_regression:
                raise ValueError(f"{name} is multilabel, but regression needs one number per row.")
            y, targets = _encode_label_sets(labels)
        elif is_regression:
            y = _get_label_vector(labels, name)
            targets = encode_real_targets(y, len(y))
        else:
            y = convert_to_integers_if_exact(_get_label_vector(labels, name))
            targets = encode_classes(y, allow_single_class)
    if arguments.n_features is None:
        # Pruning keeps only a few problems dense at a time.
        is_pruned = getattr(arguments, "prune_threshold", None)
        check_index_range(rows, 1 if is_pruned else targets.n_problems, name)
    return LabeledData(rows, y, targets)


@contextmanager
def name_target_errors(file_name: str) -> Iterator[None]:
    """Make errors in y name the file, and advise flags in place of parameters."""
    try:
        yield
    except InputError as error:
        is_continuous = isinstance(error, ContinuousTargetError)
        advice = "For regression, use --loss squared." if is_continuous else error.advice
        raise replace(error, name=f"The target in {file_name}", advice=advice) from None


def warn_about_dropped_entries(count: int, layout: Layout, console: Console) -> None:
    if count:
        entries = format_count(count, "entry", "entries")
        console.warn(f"Dropped {entries} beyond --n-features {layout.n_features}.")


def summarize_size(rows: Rows) -> tuple[Summary, str]:
    (n_samples, n_features), index_base = rows.X.shape, rows.layout.index_base
    summary = {
        "n_samples": n_samples,
        "n_features": n_features,
        "n_entries": rows.X.nnz,
        "index_base": index_base,
    }
    return summary, (
        f"{format_count(n_samples, 'row')}, {format_count(n_features, 'column')} from index "
        f"{index_base}, {format_count(rows.X.nnz, 'entry', 'entries')}"
    )


@contextmanager
def open_text_reader(arguments: Namespace, console: Console) -> Iterator[SvmlightReader]:
    source, request = resolve_source(arguments.data), get_layout_request(arguments)
    with console.show_read_progress(arguments.data) as on_progress:
        yield SvmlightReader(source, request, n_threads=arguments.threads, on_progress=on_progress)


def open_data_store(arguments: Namespace) -> Rows:
    rows = open_store(arguments.data)
    for flag, requested, stored in (
        ("--index-base", arguments.index_base, rows.layout.index_base),
        ("--n-features", arguments.n_features, rows.layout.n_features),
    ):
        if requested not in (None, stored):
            raise ValueError(
                f"{arguments.data} was stored with {flag} {stored}. To change that, convert the "
                "text again."
            )
    return rows


def _get_label_vector(labels: Labels, name: str) -> NDArray[np.float64]:
    y = labels.to_vector()
    if len(labels.values) < len(y):
        raise ValueError(f"{name}: Row {np.argmax(np.isnan(y)) + 1:,} of {len(y):,} has no label.")
    return y


def encode_classes(y: NDArray[Any], allow_single_class: bool) -> ClassTargets:
    if allow_single_class and (y == y[0]).all():
        return ClassTargets.from_codes(y[:1], np.zeros(len(y), np.int64))
    targets = encode_class_targets(y, np.ones(len(y)))
    if len(targets.classes) > max(_MAX_UNCHECKED_CLASSES, len(y) / 2):
        problem = f"has {len(targets.classes):,} distinct labels in {len(y):,} rows"
        raise ContinuousTargetError("y", problem)
    return targets


def _encode_label_sets(labels: Labels) -> tuple[Any, Targets]:
    """Use one column per label that occurs, so that large label numbers cost no memory."""
    classes, codes = np.unique(convert_to_integers_if_exact(labels.values), return_inverse=True)
    y = labels.to_indicator(codes, len(classes))
    return y, replace(encode_class_targets(y, np.ones(y.shape[0])), classes=classes)


def convert_to_integers_if_exact(labels: NDArray[np.float64]) -> NDArray[Any]:
    is_exact = np.abs(labels).max() < 2.0**63 and (labels == np.rint(labels)).all()
    return np.array(labels, np.int64) if is_exact else labels


def check_index_range(rows: Rows, n_problems: int, name: str) -> None:
    """One wrong index in a small file must not allocate gigabytes, even if they are available."""
    n_features, n_entries = rows.layout.n_features, rows.X.nnz
    if n_problems * n_features > max(_MAX_UNCHECKED_WEIGHTS, _MAX_WEIGHTS_PER_ENTRY * n_entries):
        raise ValueError(
            f"{name}: {format_count(n_entries, 'entry', 'entries')} with indices up to "
            f"{n_features - rows.layout.zero_based:,} would need {n_problems:,} x {n_features:,} "
            f"weights, {8 * n_problems * n_features / 1e9:,.1f} GB. If that is intended, add "
            f"--n-features {n_features}."
        )
