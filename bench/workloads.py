"""The data sets, and the training workloads defined on them."""

import argparse
import lzma
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from bench.generated import GENERATED, SHAPES, SUBSTITUTES, LabeledData, Matrix, draw_real_targets
from bench.variants import VARIANTS

TEXT_SETS = ("imdb", "tripadvisor", "news20")
SVMLIGHT_FILES = {"a9a": "a9a", "sector": "sector.scale.bz2"}


def get_default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "swiftmargin-bench"


@dataclass(frozen=True)
class Source:
    """Loads the real data sets under ``data``, or generated substitutes if it is None."""

    data: Path | None
    cache: Path

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "--data",
            type=Path,
            metavar="DIRECTORY",
            help="the real data sets, in text/, dense/ and svmlight/ (default: generated data)",
        )
        parser.add_argument(
            "--cache",
            type=Path,
            default=get_default_cache(),
            metavar="DIRECTORY",
            help="stores text matrices and tuning trials (default: %(default)s)",
        )

    @classmethod
    def from_arguments(cls, arguments: argparse.Namespace) -> Self:
        if arguments.data is not None and not arguments.data.is_dir():
            raise SystemExit(f"--data {arguments.data} is not a directory.")
        return cls(arguments.data, arguments.cache)

    def is_real(self, name: str) -> bool:
        return self.data is not None and name not in GENERATED

    def get_label(self, name: str) -> str:
        """Return the name to report, marked if generated data replace the real data set."""
        return f"{name} (generated)" if self.data is None and name not in GENERATED else name

    def load(self, name: str, *, sort_indices: bool = True) -> LabeledData:
        """Return a data set's float64 rows (dense, or CSR with int32 indices) and classes 0, 1, ...

        ``name`` is a key of ``SUBSTITUTES``, ``GENERATED`` or ``VARIANTS``, or "rbf". Without
        ``sort_indices``, text keeps the order in which the vectorizer returns it.
        """
        if name == "rbf":
            return self._compute_rbf_features()
        if name in VARIANTS:
            source_name, transforms = VARIANTS[name]
            X, y = self.load(source_name, sort_indices=sort_indices)
            for transform in transforms:
                X, y = transform(X, y)
        elif self.data is None or name in GENERATED:
            X, y = (SUBSTITUTES | GENERATED)[name]()
        elif (corpus := name.removesuffix("-counts")) in TEXT_SETS:
            X, y = _load_text(
                self.data / "text" / f"{corpus}.tsv.xz",
                self.cache / f"{name}.npz",
                TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
                if name == corpus
                else CountVectorizer(dtype=np.float64),
            )
        elif name in SVMLIGHT_FILES:
            X, y = load_svmlight_file(self.data / "svmlight" / SVMLIGHT_FILES[name])
            X = csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)  # Narrows the indices.
        else:
            with np.load(self.data / "dense" / f"{name}.npz") as arrays:
                X, y = np.ascontiguousarray(arrays["X"], dtype=np.float64), arrays["y"]
            if name == "fashion_mnist":
                X /= 255
        if sort_indices and issparse(X):
            X.sort_indices()
        return X, np.unique(y, return_inverse=True)[1]

    def _compute_rbf_features(self) -> LabeledData:
        """Return the RBF kernel matrix of standardized covtype rows, at the default gamma.

        The task is the usual binary one, the second cover type against the rest.
        """
        X, y = self.load("covtype")
        rows = np.random.default_rng(0).permutation(len(y))[: 8000 if self.data else 2000]
        return rbf_kernel(scale(X[rows])), (y[rows] == 1).astype(np.int64)


def _load_text(documents_path: Path, cache_path: Path, vectorizer: CountVectorizer) -> LabeledData:
    if not cache_path.exists():
        with lzma.open(documents_path, "rt", encoding="utf-8", newline="\n") as lines:
            labels, texts = zip(*(line.split("\t", 1) for line in lines), strict=True)
        X = vectorizer.fit_transform(texts)
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = cache_path.with_suffix(".partial.npz")
        np.savez(
            temporary_path, data=X.data, indices=X.indices, indptr=X.indptr, shape=X.shape, y=labels
        )
        temporary_path.replace(cache_path)
    with np.load(cache_path) as arrays:
        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        return csr_matrix(parts, shape=tuple(arrays["shape"])), arrays["y"]


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize ||w||^2 / 2 + C sum_i loss(y_i, x_i . w), for each class against the rest.

    ``y`` holds classes 0, 1, ..., or real targets if ``loss`` is "squared". Those are a vector,
    or have a column for each output.
    """

    X: Matrix
    y: NDArray[np.number]
    loss: str = "squared_hinge"
    C: float = 1.0

    @property
    def n_outputs(self) -> int:
        """The number of weight vectors: one for two classes."""
        if self.loss == "squared":
            return self.y.size // len(self.y)
        return 1 if self.y.max() == 1 else int(self.y.max()) + 1


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    dataset: str
    loss: str = "squared_hinge"
    C: float = 1.0
    dtype: str = "float64"
    sort_indices: bool = True
    n_outputs: int = 1
    """For the squared loss. One output is the class as -1 or +1, and several are generated."""

    def load(self, source: Source) -> Problem:
        X, y = source.load(self.dataset, sort_indices=self.sort_indices)
        targets: NDArray[np.number] = y
        if self.loss == "squared":
            targets = 2.0 * y - 1.0 if self.n_outputs == 1 else draw_real_targets(X, self.n_outputs)
        return Problem(cast(Matrix, X.astype(self.dtype, copy=False)), targets, self.loss, self.C)


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("imdb", "main", "imdb"),
        Workload("tripadvisor", "main", "tripadvisor"),
        Workload("tripadvisor-c100", "main", "tripadvisor", C=100.0),
        Workload("news20", "main", "news20"),
        Workload("sector", "main", "sector"),
        Workload("fashion-mnist", "main", "fashion_mnist"),
        Workload("protein", "main", "protein"),
        Workload("covtype", "main", "covtype"),
        Workload("a9a", "main", "a9a"),
        Workload("rbf", "main", "rbf"),
        Workload("imdb-logistic", "main", "imdb", loss="logistic"),
        Workload("a9a-logistic", "main", "a9a", loss="logistic"),
        Workload("imdb-unsorted", "unsorted", "imdb", sort_indices=False),
        Workload("tripadvisor-unsorted", "unsorted", "tripadvisor", sort_indices=False),
        Workload("imdb-float32", "float32", "imdb", dtype="float32"),
        Workload("protein-float32", "float32", "protein", dtype="float32"),
        Workload("imdb-ridge", "ridge", "imdb", loss="squared"),
        Workload("ridge-60-outputs", "ridge", "dense-tall", loss="squared", n_outputs=60),
        Workload("ridge-wide", "ridge", "dense-wide", loss="squared"),
        Workload("small-text-logistic", "logistic", "small-text", loss="logistic"),
        Workload("sparse-binary-logistic", "logistic", "sparse-binary", loss="logistic"),
        Workload("100-classes-logistic", "logistic", "dense-100-classes", loss="logistic"),
        Workload("counts-duplicates-c1000", "conditioning", "counts-duplicates", C=1000.0),
        Workload("counts-20-classes-c10", "conditioning", "counts-20-classes", C=10.0),
        *(
            Workload(name, "conditioning", name)
            for name in ("counts-price", "counts-timestamp", "fashion-bytes")
        ),
        *(Workload(name, "shapes", name) for name in SHAPES),
    )
}
GROUPS = list(dict.fromkeys(workload.group for workload in WORKLOADS.values()))
WORKLOAD_HELP = f"{', '.join(WORKLOADS)}; or a group: {', '.join(GROUPS)}"


def select_workloads(names: Iterable[str]) -> list[Workload]:
    """Return the workloads whose name or group is in ``names``."""
    requested = set(names)
    if unknown := requested - {*WORKLOADS, *GROUPS}:
        raise SystemExit(
            f"Unknown workload {', '.join(sorted(unknown))}; expected {WORKLOAD_HELP}."
        )
    return [
        workload for workload in WORKLOADS.values() if requested & {workload.name, workload.group}
    ]
