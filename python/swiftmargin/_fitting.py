"""The classes that pickles of release 0.1.0 name. Only the unpickler imports this module."""

import sys
from types import SimpleNamespace

from swiftmargin._sgd.perceptron import PerceptronResult
from swiftmargin._training.results import FitResult

__all__ = ["FitResult", "Metric", "PerceptronResult", "StreamState"]

# These only receive the pickled fields, which _estimators/pickling.py converts.
StreamState = Metric = SimpleNamespace

for _submodule in ("penalised", "perceptron", "perceptron_metric"):
    sys.modules[f"{__name__}.{_submodule}"] = sys.modules[__name__]
