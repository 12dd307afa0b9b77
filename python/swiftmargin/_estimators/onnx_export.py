"""Converts a fitted estimator to an ONNX graph of standard operators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
lazy import onnx

from swiftmargin._estimators.base import LinearEstimator
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._model.probabilities import MIN_SLOPE
from swiftmargin._validation.errors import ParameterError

# Old enough for most runtimes. Version 8 of the file format is the first with this operator set.
_OPSET_VERSION, _IR_VERSION = 18, 8


def to_onnx(estimator: LinearEstimator, *, dtype: DTypeLike = np.float64) -> onnx.ModelProto:
    """Convert a fitted estimator to ONNX. Needs ``pip install "swiftmargin[onnx]"``.

    The graph's input ``X`` is a dense matrix. Its outputs are ``prediction``, then ``scores``
    unless the estimator is a regressor, then ``probabilities`` if it has them. They are the results
    of ``predict``, ``decision_function`` and ``predict_proba``.

    Parameters
    ----------
    estimator : any estimator of this package
        Labels that are not numbers or booleans are exported as strings.
    dtype : {float64, float32}, default=float64
        The type of ``X``, of the weights and of the arithmetic. float32 halves the size, but loses
        accuracy on a column whose mean is large relative to its standard deviation.

    Returns
    -------
    onnx.ModelProto
        Write it with ``onnx.save``.
    """
    if not isinstance(estimator, LinearEstimator):
        raise TypeError(f"Expected an estimator of swiftmargin, got {type(estimator).__name__}.")
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ParameterError("dtype", f"must be float32 or float64, not {np.dtype(dtype)}")
    model, graph = estimator._get_model().to_dense(), _GraphBuilder(np.dtype(dtype))
    products = graph.add("MatMul", "X", graph.add_floats(model.coef.T))
    scores = graph.add("Add", products, graph.add_floats(model.intercept))
    if model.classes is None:
        _add_regression_output(graph, model, scores)
    else:
        _add_classification_outputs(graph, model, model.classes, scores)
    return graph.build(type(estimator).__name__, n_features=model.coef.shape[1])


class _GraphBuilder:
    """Collects nodes. Each ``add`` method returns the name of the new tensor."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self._nodes)}"
        self._nodes.append(onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def add_constant(self, values: ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(onnx.numpy_helper.from_array(np.asarray(values), name))
        return name

    def add_floats(self, values: ArrayLike) -> str:
        if np.abs(np.asarray(values)).max() > np.finfo(self.dtype).max:
            raise ParameterError(f"dtype={self.dtype}", "cannot hold the weights of this model")
        return self.add_constant(np.asarray(values, self.dtype))

    def declare_output(self, name: str, tensor: str, dtype: DTypeLike, *trailing_dims: int) -> None:
        self._nodes.append(onnx.helper.make_node("Identity", [tensor], [name]))
        self._outputs.append(_make_value_info(name, dtype, *trailing_dims))

    def build(self, name: str, *, n_features: int) -> onnx.ModelProto:
        inputs = [_make_value_info("X", self.dtype, n_features)]
        return onnx.helper.make_model(
            onnx.helper.make_graph(self._nodes, name, inputs, self._outputs, self._constants),
            opset_imports=[onnx.helper.make_opsetid("", _OPSET_VERSION)],
            ir_version=_IR_VERSION,
            producer_name="swiftmargin",
        )


def _make_value_info(name: str, dtype: DTypeLike, *trailing_dims: int) -> onnx.ValueInfoProto:
    element_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return onnx.helper.make_tensor_value_info(name, element_type, ["n_samples", *trailing_dims])


def _add_regression_output(graph: _GraphBuilder, model: LinearModel, values: str) -> None:
    if model.link == "log":
        limits = np.finfo(graph.dtype)
        log_limits = np.trunc(np.log([limits.tiny, limits.max]))
        values = graph.add("Exp", graph.add("Clip", values, *map(graph.add_floats, log_limits)))
    if model.task == "number":
        graph.declare_output("prediction", _add_squeeze(graph, values), graph.dtype)
    else:
        graph.declare_output("prediction", values, graph.dtype, len(model.intercept))


def _add_classification_outputs(
    graph: _GraphBuilder, model: LinearModel, classes: NDArray[Any], scores: str
) -> None:
    n_problems = len(model.intercept)
    if model.task == "label_sets":
        indicator = _add_positive_indicator(graph, scores)
        graph.declare_output("prediction", indicator, np.int64, n_problems)
        graph.declare_output("scores", scores, graph.dtype, n_problems)
    else:
        if n_problems == 1:
            scores_output, trailing_dims = _add_squeeze(graph, scores), []
            indices = _add_positive_indicator(graph, scores_output)
        else:
            scores_output, trailing_dims = scores, [n_problems]
            indices = graph.add("ArgMax", scores, axis=1, keepdims=0)
        labels = _convert_labels(classes)
        predictions = graph.add("Gather", graph.add_constant(labels), indices)
        graph.declare_output("prediction", predictions, labels.dtype)
        graph.declare_output("scores", scores_output, graph.dtype, *trailing_dims)
    if model.has_probabilities:
        probabilities = _add_probabilities(graph, model, scores, len(classes))
        graph.declare_output("probabilities", probabilities, graph.dtype, len(classes))


def _add_probabilities(
    graph: _GraphBuilder, model: LinearModel, scores: str, n_classes: int
) -> str:
    """Mirror ``LinearModel.predict_probabilities``."""
    log_odds = scores
    if model.calibration is not None:
        slopes, offsets = map(graph.add_floats, model.calibration.T)
        log_odds = graph.add("Add", graph.add("Mul", scores, slopes), offsets)
    elif model.link == "softmax":
        return graph.add("Softmax", scores)
    if model.task == "classes" and len(model.intercept) > 1:
        return graph.add("Softmax", _add_log_sigmoid(graph, log_odds))
    if model.calibration is not None:
        limit = graph.add("Mul", scores, graph.add_floats(MIN_SLOPE))
        is_positive = graph.add("Greater", scores, graph.add_floats(0))
        clipped = graph.add("Max", log_odds, limit), graph.add("Min", log_odds, limit)
        log_odds = graph.add("Where", is_positive, *clipped)
    if model.task == "classes":
        log_odds = graph.add("Mul", log_odds, graph.add_floats([-1, 1][:n_classes]))
    return graph.add("Exp", _add_log_sigmoid(graph, log_odds))


def _add_log_sigmoid(graph: _GraphBuilder, values: str) -> str:
    """Return min(x, 0) - log(1 + exp(-|x|)). Unlike Sigmoid, it is accurate for x << 0."""
    exp_neg_abs = graph.add("Exp", graph.add("Neg", graph.add("Abs", values)))
    correction = graph.add("Log", graph.add("Add", exp_neg_abs, graph.add_floats(1)))
    return graph.add("Sub", graph.add("Min", values, graph.add_floats(0)), correction)


def _add_positive_indicator(graph: _GraphBuilder, values: str) -> str:
    """Return 1 where ``values`` is positive, and 0 elsewhere."""
    is_positive = graph.add("Greater", values, graph.add_floats(0))
    return graph.add("Cast", is_positive, to=onnx.TensorProto.INT64)


def _add_squeeze(graph: _GraphBuilder, column: str) -> str:
    return graph.add("Squeeze", column, graph.add_constant([1]))


def _convert_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """ONNX takes strings as an array of objects."""
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    return labels if labels.dtype.kind in "biuf" else classes.astype(str).astype(object)
