"""Reads LIBLINEAR's model file."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from swiftmargin._io.class_order import permute_classes, reverse_if_binary
from swiftmargin._io.liblinear_solvers import ONE_CLASS_LOSS, SOLVERS
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._model.linear_model import LinearModel, Link
from swiftmargin._training.options import REGRESSOR_LOSSES
from swiftmargin._validation.arrays import MAX_COLUMNS, Floats
from swiftmargin._validation.targets import MAX_CLASSES

_SOLVERS_BY_NAME = {solver.name: solver for solver in SOLVERS.values()}
_HEADER_KEYS = ("solver_type", "nr_class", "label", "nr_feature", "bias", "rho")
_SIGNATURE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:%b)\s" % "|".join(_HEADER_KEYS).encode())
_MAX_QUOTED_LENGTH = 48


def is_model(head: bytes) -> bool:
    return bool(_SIGNATURE.match(head))


def create_single_class_model(classes: NDArray[Any], n_features: int, loss: str) -> LinearModel:
    """Return the model for training data with one class, which it predicts with probability 1."""
    # A negative score selects classes[0], and sigmoid(40) rounds to 1.
    coef, intercept = np.zeros((1, n_features), order="F"), np.array([-40.0])
    return LinearModel(coef, intercept, "classes", classes, _get_link(loss))


def _get_link(loss: str) -> Link:
    return "logit" if loss == "logistic" else "identity"


def read_model(file: IO[bytes], name: str) -> SavedModel:
    """Read the model of any LIBLINEAR solver. The header's counts never size an allocation."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
    try:
        return _parse_model(_LineReader(text, name))
    finally:
        text.detach()


class _LineReader:
    """Iterates over the non-blank lines, and tracks the line number for error messages."""

    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self.name = text, name
        self.line_number, self.last_line = 0, ""

    def __iter__(self) -> Iterator[str]:
        for line in self._text:
            self.line_number += 1
            if not line.isspace():
                self.last_line = line
                yield line

    def create_error(self, cause: str, line_number: int | None = None) -> ValueError:
        return ValueError(f"{self.name}, line {line_number or self.line_number}: {cause}.")


class _Header:
    def __init__(self, lines: _LineReader) -> None:
        self._lines = lines
        self._entries: dict[str, tuple[int, list[str]]] = {}
        for line in lines:
            key, *tokens = line.split()
            if key == "w" and not tokens:
                return
            if key not in _HEADER_KEYS or key in self._entries:
                quoted = repr(key[:_MAX_QUOTED_LENGTH])
                raise lines.create_error(f"{quoted} is unexpected in a LIBLINEAR model's header")
            self._entries[key] = lines.line_number, tokens
        raise ValueError(f"{lines.name} is truncated: it ends before the line 'w'.")

    def get_values[Value](
        self,
        key: str,
        parse: Callable[[str], Value],
        is_valid: Callable[[Value], Any],
        expected: str,
        count: int = 1,
    ) -> list[Value]:
        """Return the ``count`` distinct values of ``key``."""
        if key not in self._entries:
            raise ValueError(f"{self._lines.name} is corrupt: its header has no {key}.")
        line_number, tokens = self._entries[key]
        try:
            values = [parse(token) for token in tokens]
        except ValueError:
            values = []
        if len(set(values)) == len(values) == count and all(map(is_valid, values)):
            return values
        actual = " ".join(tokens)[:_MAX_QUOTED_LENGTH]
        raise self._lines.create_error(f"{key} must be {expected}, not {actual!r}", line_number)

    def get_integer(self, key: str, low: int, high: int) -> int:
        expected = f"an integer from {low} to {high:,}"
        return self.get_values(key, int, lambda value: low <= value <= high, expected)[0]

    def get_real(self, key: str) -> float:
        return self.get_values(key, float, math.isfinite, "a finite number")[0]


def _parse_model(lines: _LineReader) -> SavedModel:
    header = _Header(lines)
    expected = "one of LIBLINEAR's solvers"
    [solver_name] = header.get_values("solver_type", str, _SOLVERS_BY_NAME.get, expected)
    _, loss, l1_ratio = _SOLVERS_BY_NAME[solver_name]
    n_classes = header.get_integer("nr_class", 1, MAX_CLASSES)
    n_features = header.get_integer("nr_feature", 0, MAX_COLUMNS)
    bias, classes, rho = header.get_real("bias"), None, 0.0
    if loss == ONE_CLASS_LOSS:
        classes, rho = np.array([-1, 1]), header.get_real("rho")
    elif loss not in REGRESSOR_LOSSES:
        expected = f"{n_classes:,} distinct integers"
        labels = header.get_values(
            "label", int, lambda label: abs(label) <= 2**31, expected, n_classes
        )
        classes = reverse_if_binary(np.array(labels))

    # Crammer-Singer stores two columns for two classes, and LIBLINEAR predicts from the first.
    n_problems = 1 if n_classes == 2 else n_classes
    n_columns = n_classes if loss == "crammer_singer" else n_problems
    weights = _read_weights(lines, n_features + (bias >= 0), n_columns)[:, :n_problems]
    weights *= n_columns // n_problems  # The second column is the negative of the first.
    intercept = (bias * weights[-1] if bias >= 0 else np.zeros(n_problems)) - rho
    # A model without features gets one zero column, as a data file without entries does.
    coef = np.asfortranarray(weights[:n_features].T if n_features else np.zeros((n_problems, 1)))
    task: Any = "number" if classes is None else "classes"
    model, class_order = LinearModel(coef, intercept, task, classes, _get_link(loss)), None
    if classes is not None:
        if len(classes) == 1:
            model = create_single_class_model(classes, coef.shape[1], loss)
        sorting_order = np.argsort(classes)
        model, class_order = permute_classes(model, sorting_order), np.argsort(sorting_order)
    estimator_name = "LinearRegressor" if classes is None else "LinearClassifier"
    scaling = bias if bias > 0 else None
    parameters = {"loss": loss, "fit_intercept": bias > 0, "intercept_scaling": scaling}
    if loss == ONE_CLASS_LOSS:
        estimator_name, parameters = "LinearOneClassSVM", {}
    saved = SavedModel(
        estimator_name=estimator_name,
        parameters=parameters | ({"l1_ratio": l1_ratio} if l1_ratio else {}),
        model=model,
        class_order=class_order,
        zero_based=False,
    )
    try:
        saved.validate()
    except ValueError as error:
        raise ValueError(f"{lines.name} is corrupt: {error}.") from None
    return saved


def _read_weights(lines: _LineReader, n_lines: int, n_columns: int) -> Floats:
    try:
        with warnings.catch_warnings(action="ignore"):  # An empty table is handled below.
            weights = np.loadtxt(iter(lines), ndmin=2, comments=None)
    except ValueError:
        raise lines.create_error(
            f"{lines.last_line.strip()[:_MAX_QUOTED_LENGTH]!r} is not a line of {n_columns:,} "
            "weight(s). The file is truncated or corrupt"
        ) from None
    if not weights.size:
        weights = np.empty((0, n_columns))
    if weights.shape != (n_lines, n_columns):
        raise ValueError(
            f"{lines.name} is truncated or corrupt: its header declares {n_lines:,} lines of "
            f"{n_columns:,} weight(s), but it has {len(weights):,} of {weights.shape[1]:,}."
        )
    if not lines.last_line[-1].isspace():
        raise lines.create_error("the last line has no line break, so it may be truncated")
    return weights
