"""cyanure's multinomial regression behind a ``RemoteObject``, in Python 3.12."""

from typing import Any

from cyanure.estimators import Classifier  # type: ignore[import-untyped]


class Server:
    def load(self, X: Any, y: Any, C: float) -> None:
        self._X, self._y, self._C = X, y, C

    def fit(self, epoch_count: int) -> None:
        self._model = Classifier(
            loss="multiclass-logistic",
            lambda_1=1 / (len(self._y) * self._C),
            tol=1e-12,
            max_iter=epoch_count,
            duality_gap_interval=epoch_count,
            n_threads=2,
            fit_intercept=False,
            verbose=False,
        ).fit(self._X, self._y)

    def get_coef(self) -> Any:
        return self._model.coef_.T
