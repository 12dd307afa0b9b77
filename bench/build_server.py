"""The part of ``bench.compare`` that runs in each build's interpreter. Uses only the public API."""

from typing import Any

import swiftmargin


class Server:
    def get_location(self) -> str:
        return swiftmargin.__path__[0]

    def load(self, X: Any, y: Any, options: dict[str, Any]) -> None:
        self._X, self._y, self._options = X, y, options

    def fit(self, fit_intercept: bool) -> dict[str, Any]:
        is_regression = self._options["loss"] == "squared"
        create = swiftmargin.LinearRegressor if is_regression else swiftmargin.LinearClassifier
        result = create(fit_intercept=fit_intercept, **self._options).fit(self._X, self._y).result_
        return {
            "passes": result.passes,
            "converged": result.converged,
            "solver": "+".join(sorted(set(result.solver))),
        }
