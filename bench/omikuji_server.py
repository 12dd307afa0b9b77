"""The part of ``bench.labels`` that runs in omikuji's interpreter."""

from typing import Any

import omikuji


class Server:
    def train(self, path: str, n_threads: int) -> None:
        self._model = omikuji.Model.train_on_data(path, n_threads=n_threads)
        self._model.init_prediction_thread_pool(n_threads)

    def load_rows(self, rows: list[list[tuple[int, float]]]) -> None:
        self._rows = rows

    def predict_top_k(self, k: int) -> list[list[Any]]:
        return [[label for label, _ in self._model.predict(row, top_k=k)] for row in self._rows]
