"""Show the settings, size, duality gap and largest weights of MODEL."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from swiftmargin._cli import paths
from swiftmargin._cli.console import Console, Summary, format_count
from swiftmargin._cli.flags import create_argument_type
from swiftmargin._io.model_file import read_model
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._training.results import FitResult
from swiftmargin._validation.parameters import check_integer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model of swiftmargin or of LIBLINEAR")
    parser.add_argument(
        "--top",
        type=create_argument_type(int, check_integer, low=0),
        default=10,
        metavar="N",
        help="the number of weights to list (default: 10)",
    )


def run(arguments: Namespace) -> None:
    saved, console = read_model(paths.resolve_source(arguments.model)), Console(arguments)
    is_file = arguments.model != "-" and Path(arguments.model).is_file()
    for summary, text in (
        _summarize_settings(saved),
        _summarize_size(saved, Path(arguments.model).stat().st_size if is_file else None),
        _summarize_gap(saved.training.get("result_")),
        _summarize_weights(saved, arguments.top),
    ):
        console.report(summary, text, is_result=True)
    console.finish()


def _summarize_settings(saved: SavedModel) -> tuple[Summary, str]:
    settings = ", ".join(f"{name}={value!r}" for name, value in sorted(saved.parameters.items()))
    summary = {
        "estimator": saved.estimator_name,
        "task": saved.model.task,
        "settings": saved.parameters,
    }
    text = f"Model: {saved.estimator_name}({settings})"
    if "C_" in saved.training:
        summary["C"] = saved.training["C_"]
        text += f"\nSelected C: {saved.training['C_']:g}"
    return summary, text


def _summarize_size(saved: SavedModel, n_bytes: int | None) -> tuple[Summary, str]:
    model = saved.model
    n_problems, n_features = model.coef.shape
    n_nonzero = int(np.count_nonzero(model.coef.data if model.is_sparse else model.coef))
    summary = {
        "n_problems": n_problems,
        "n_features": n_features,
        "n_nonzero": n_nonzero,
        "is_sparse": model.is_sparse,
        "dtype": model.coef.dtype.name,
        "n_bytes": n_bytes,
    }
    text = (
        f"Size: {format_count(n_problems, 'problem')} x {format_count(n_features, 'feature')}, "
        f"{format_count(n_nonzero, 'non-zero weight')}, "
        f"{'sparse' if model.is_sparse else 'dense'} {model.coef.dtype.name}"
    )
    return summary, text if n_bytes is None else f"{text}, {format_count(n_bytes, 'byte')}"


def _summarize_gap(result: object) -> tuple[Summary, str]:
    if not isinstance(result, FitResult):
        return {"gap": None}, "Relative gap: not recorded"
    summary = {
        "gap": result.gap.max(),
        "stop_reason": result.stop_reason,
        "scope": result.scope,
        "prune_threshold": result.prune_threshold,
    }
    text = f"Relative gap: at most {result.gap.max():.2e} ({result.stop_reason})"
    if result.scope == "last_batch":
        text += ", on the last batch's subproblem and not the whole stream"
    if result.prune_threshold:
        text += f", before weights below {result.prune_threshold:g} were pruned"
    return summary, text


def _summarize_weights(saved: SavedModel, count: int) -> tuple[Summary, str]:
    """A feature has its name, or else its index in the training file."""
    model = saved.model
    stored = model.coef.data if model.is_sparse else model.coef.T.ravel()
    magnitudes, count = abs(stored), min(count, int(np.count_nonzero(stored)))
    positions = np.argpartition(magnitudes, -count)[-count:] if count else np.empty(0, np.int64)
    positions = positions[np.lexsort((positions, -magnitudes[positions]))]
    if model.is_sparse:
        columns = np.searchsorted(model.coef.indptr, positions, side="right") - 1
        problems = model.coef.indices[positions]
    else:
        columns, problems = np.divmod(positions, len(model.intercept))
    names, key = saved.feature_names, "output" if model.classes is None else "label"
    features = columns + (saved.zero_based is False) if names is None else names[columns]
    # Two classes have one problem, in which the second is positive.
    labels = problems if model.classes is None else model.classes[-len(model.intercept) :][problems]
    rows: list[tuple[Any, Any, float]]
    rows = list(zip(labels.tolist(), features.tolist(), stored[positions].tolist(), strict=True))
    lines = [f"Largest weights:\n{'weight':>14}  {'feature':<12} {key}"]
    lines += [f"{weight:14.6g}  {feature!s:<12} {label}" for label, feature, weight in rows]
    records = [dict(zip((key, "feature", "weight"), row, strict=True)) for row in rows]
    return {"largest_weights": records}, "\n".join(lines)
