"""Formats each row's best labels for ``predict --top-k``, and scores them."""

from argparse import Namespace
from collections.abc import Iterable

import numpy as np

from swiftmargin._cli.console import Summary
from swiftmargin._cli.predictor import SCORES_PER_BATCH, Predictor
from swiftmargin._io.rows import Labels
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._validation.arrays import RowSubset


class RankingPredictor(Predictor):
    def __init__(self, model: LinearModel, arguments: Namespace) -> None:
        super().__init__(model, arguments)
        self._k: int = arguments.top_k
        if model.classes is None:
            raise ValueError(f"--top-k needs a classifier, but {arguments.model} is a regressor.")
        if self._writes_probabilities:
            raise ValueError("--top-k cannot be combined with --probabilities. Use --scores.")
        if self._k > len(model.classes):
            raise ValueError(f"--top-k {self._k} exceeds the model's {len(model.classes)} labels.")
        self._hits_by_rank = np.zeros(self._k, np.int64)
        self._batch_size = max(SCORES_PER_BATCH // self._k, 1)

    def format_header(self) -> str:
        return ""

    def _predict_batch(self, X: RowSubset, labels: Labels) -> Iterable[str]:
        indices, scores = self._model.rank_classes(X, self._k, self._n_threads)
        rankings = self._label_values[indices].tolist()
        for ranked, actual in zip(rankings, labels.to_tuples(), strict=True):
            self._n_scored += bool(actual) or self._model.task == "label_sets"
            self._hits_by_rank += [label in actual for label in ranked]
        texts = self._label_texts[indices].tolist()
        if not self._writes_scores:
            return map(",".join, texts)
        pairs = zip(texts, scores.tolist(), strict=True)
        return (" ".join(map("{}:{!r}".format, *pair, strict=True)) for pair in pairs)

    def summarize_metrics(self) -> tuple[Summary, list[str]]:
        """Report the precision of label sets, or the accuracy of classes, at each rank up to k."""
        if not self._has_labels or np.isnan(self._label_values).any():
            return {}, []
        name, values = "accuracy", np.cumsum(self._hits_by_rank) / self._n_scored
        if self._model.task == "label_sets":
            name, values = "precision", values / np.arange(1, self._k + 1)
        ranks = sorted({rank for rank in (1, 3, 5, self._k) if rank <= self._k})
        lines = [f"{name.title()} at {rank} = {100 * values[rank - 1]:g}%" for rank in ranks]
        return {"n_labelled": self._n_scored, f"{name}_at_k": values}, lines
