"""The state of ``partial_fit`` other than the model, and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from swiftmargin._model.linear_model import check_model_size
from swiftmargin._training.packing import pack_rows, unpack_rows
from swiftmargin._validation.arrays import Floats

# A call factorizes each dense block.
_MAX_BLOCK_SIZE = 1025
_MAX_JOINT_BLOCK_SIZE = 512
_MAX_BLOCK_ENTRIES = 2**23
_SETTING_NAMES = ("loss", "fit_intercept", "intercept_scaling")


class FrequentColumns(NamedTuple):
    """The columns whose means a diagonal precision stores. cpp/streaming describes them."""

    columns: NDArray[np.int64]
    counts: Floats
    means: Floats
    """Flattened from the shape (len(columns), n_problems)."""

    def select_columns(self, n_problems: int, start: int, stop: int) -> FrequentColumns:
        is_kept = (self.columns >= start) & (self.columns < stop)
        means = self.means[np.repeat(is_kept, n_problems)]
        return FrequentColumns(self.columns[is_kept] - start, self.counts[is_kept], means)


@dataclass(frozen=True, eq=False)
class Precision:
    """The summed Hessians of earlier batches. cpp/streaming/update.hpp describes the arrays.

    The core updates all but ``frequent`` in place.
    """

    settings: dict[str, Any]
    """The parameters that cannot change during a stream."""
    curvature: Floats
    """A diagonal of shape (n_features + 1, n_problems), or square blocks in a 3-d array."""
    log_discounts: Floats
    shift: Floats
    frequent: FrequentColumns | None = None
    loss_sums: Floats | None = None
    """While a fit's precision is being estimated: its objectives, and the later batches' losses."""

    @classmethod
    def zeros(cls, shape: tuple[int, int], options: object, *, is_joint: bool) -> Precision:
        """``shape`` is that of ``coef_``. ``is_joint`` means that one loss couples its rows."""
        check_model_size(2 * shape[0], shape[1])
        curvature = np.zeros(_select_curvature_shape(*shape, is_joint=is_joint))
        shift = np.zeros(shape[1] if curvature.ndim == 3 else 0)
        settings = {name: getattr(options, name) for name in _SETTING_NAMES}
        return cls(settings, curvature, np.zeros(0), shift)

    @property
    def is_diagonal(self) -> bool:
        return self.curvature.ndim == 2

    def add_to_intercepts(self, n_problems: int, amount: float) -> None:
        """Increase the curvature of each intercept."""
        if self.is_diagonal:
            self.curvature[-1] += amount
            return
        indices = np.arange(-(n_problems // len(self.curvature)), 0)
        self.curvature[:, indices, indices] += amount

    def check_shape(self, n_problems: int, n_features: int, *, is_joint: bool) -> None:
        """The core does not check sizes, and a state may come from a file."""
        size = n_features + 1
        layouts: list[tuple[tuple[int, ...], int, int]] = [
            ((size, n_problems), 0, 0),
            ((size, n_problems), size, 0),
            ((n_problems, size, size), 0, n_features),
        ]
        if is_joint:
            layouts.append(((1, n_problems * size, n_problems * size), 0, n_features))
        columns, counts, means = map(np.size, self.frequent or ((), (), ()))
        layout = self.curvature.shape, self.log_discounts.size, self.shift.size
        if layout not in layouts or (counts, means) != (columns, columns * n_problems):
            raise ValueError(
                "The stored state of partial_fit does not match coef_ of shape "
                f"({n_problems}, {n_features})."
            )

    def select_columns(self, n_problems: int, start: int, stop: int) -> Precision:
        """Keep the columns from ``start`` to ``stop``, adding those that are out of range."""
        if self.is_diagonal:
            curvature, discounts = _slice_features(self.curvature, start, stop), self.log_discounts
            discounts = _slice_features(discounts, start, stop) if discounts.size else discounts
            frequent = self.frequent and self.frequent.select_columns(n_problems, start, stop)
            return replace(self, curvature=curvature, log_discounts=discounts, frequent=frequent)
        size, count = self.shift.size + 1, n_problems // len(self.curvature)
        blocks = self.curvature.reshape(-1, size, count, size, count)
        shape = _select_curvature_shape(n_problems, stop - start, is_joint=count > 1)
        if len(shape) == 3 and shape[0] == len(blocks):
            rows = _slice_features(blocks, start, stop, axis=1)
            curvature = _slice_features(rows, start, stop, axis=3).reshape(shape)
            return replace(self, curvature=curvature, shift=slice_padded(self.shift, start, stop))
        # The blocks would be too large. Drop the terms between classes, or else all but a diagonal.
        by_class = np.einsum("bikjk->bkij", blocks).reshape(n_problems, size, size)
        if len(shape) == 3:
            return replace(self, curvature=by_class).select_columns(n_problems, start, stop)
        return self._convert_to_diagonal(by_class).select_columns(n_problems, start, stop)

    def _convert_to_diagonal(self, blocks: Floats) -> Precision:
        """Keep the centered sums of squares and the means of a block for each problem."""
        sums, totals = blocks[:, -1, :-1].T, blocks[:, -1, -1]
        offsets = sums / np.where(totals > 0, totals, 1)
        curvature = np.einsum("kii->ik", blocks).copy()
        curvature[:-1] = np.maximum(curvature[:-1] - offsets * sums, 0.0)
        means = self.shift[:, None] + offsets
        columns = np.flatnonzero(means.any(axis=1))
        frequent = FrequentColumns(columns, np.ones(len(columns)), means[columns].ravel())
        return Precision(
            self.settings, curvature, np.zeros(0), np.zeros(0), frequent, self.loss_sums
        )

    def serialize(self) -> dict[str, Any]:
        return {
            "settings": self.settings,
            "curvature": pack_rows(self.curvature),
            "log_discounts": pack_rows(self.log_discounts),
            "shift": pack_rows(self.shift),
            "frequent": self.frequent and self.frequent._asdict(),
            "loss_sums": None if self.loss_sums is None else pack_rows(self.loss_sums),
        }

    @classmethod
    def deserialize(cls, content: Mapping[str, Any]) -> Precision:
        settings = {name: content["settings"][name] for name in _SETTING_NAMES}
        keys = ("curvature", "log_discounts", "shift")
        curvature, log_discounts, shift = (unpack_rows(content[key]) for key in keys)
        frequent = content["frequent"] and FrequentColumns(**content["frequent"])
        if frequent and not all(np.isfinite(array).all() for array in frequent):
            raise ValueError("expected finite values for the frequent columns")
        loss_sums = content["loss_sums"] and unpack_rows(content["loss_sums"])
        return cls(settings, curvature, log_discounts, shift, frequent, loss_sums)


def slice_padded(array: Floats, start: int, stop: int, axis: int = 0) -> Floats:
    """Copy the indices from ``start`` to ``stop`` of an axis, with zeros for those out of range."""
    selected = np.zeros((*array.shape[:axis], stop - start, *array.shape[axis + 1 :]))
    existing = np.moveaxis(array, axis, 0)[max(start, 0) : stop]
    np.moveaxis(selected, axis, 0)[max(-start, 0) :][: len(existing)] = existing
    return selected


def _slice_features(array: Floats, start: int, stop: int, axis: int = 0) -> Floats:
    """Like ``slice_padded``, but keep the last index of ``axis``, which is the intercept."""
    features, intercept = np.split(array, [-1], axis)
    selected = slice_padded(features, start, stop + 1, axis)
    np.split(selected, [-1], axis)[1][...] = intercept
    return selected


def _select_curvature_shape(n_problems: int, n_features: int, *, is_joint: bool) -> tuple[int, ...]:
    size = n_features + 1
    if is_joint and n_problems * size <= _MAX_JOINT_BLOCK_SIZE:
        return 1, n_problems * size, n_problems * size
    if size <= _MAX_BLOCK_SIZE and n_problems * size**2 <= _MAX_BLOCK_ENTRIES:
        return n_problems, size, size
    return size, n_problems
