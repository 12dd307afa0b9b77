"""Fast linear models for large sparse and dense data, with a certified duality gap.

Imports are lazy, so that the command line never imports scikit-learn.
"""

# Not lazy: threadpoolctl can limit only an OpenMP runtime that is already loaded.
from swiftmargin._core import instruction_set

# isort: split
lazy from swiftmargin import bounds as bounds
lazy from swiftmargin import dask as dask
lazy from swiftmargin import datasets as datasets
lazy from swiftmargin import plot as plot
lazy from swiftmargin._diagnostics.check import check_growth
lazy from swiftmargin._diagnostics.ratios import growth_ratios
lazy from swiftmargin._diagnostics.report import GrowthReport
lazy from swiftmargin._estimators.linear import LinearClassifier, LinearRegressor
lazy from swiftmargin._estimators.one_class import LinearOneClassSVM
lazy from swiftmargin._estimators.onnx_export import to_onnx
lazy from swiftmargin._estimators.path import fit_regularization_path
lazy from swiftmargin._estimators.perceptron import AcceleratedPerceptron
lazy from swiftmargin._estimators.persistence import load_model, save_model
lazy from swiftmargin._estimators.search import LinearClassifierCV, LinearRegressorCV
lazy from swiftmargin._io.loading import load_svmlight
lazy from swiftmargin._sgd.finite_sum import FiniteSum
lazy from swiftmargin._sgd.objective import Objective
lazy from swiftmargin._sgd.result import Result
lazy from swiftmargin._sgd.solvers import accelerated_gd, accelerated_sgd, search_rho, sgd

__version__ = "0.2.0"
__all__ = [
    "AcceleratedPerceptron",
    "FiniteSum",
    "GrowthReport",
    "LinearClassifier",
    "LinearClassifierCV",
    "LinearOneClassSVM",
    "LinearRegressor",
    "LinearRegressorCV",
    "Objective",
    "Result",
    "accelerated_gd",
    "accelerated_sgd",
    "check_growth",
    "fit_regularization_path",
    "growth_ratios",
    "instruction_set",
    "load_model",
    "load_svmlight",
    "save_model",
    "search_rho",
    "sgd",
    "to_onnx",
]


def __dir__() -> list[str]:
    # help() resolves every listed name, and the submodule dask needs an optional dependency.
    return [name for name in globals() if name != "dask"]
