"""Maps the feature indices of files to matrix columns: the index base and the column count."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from swiftmargin._validation.arrays import MAX_COLUMNS
from swiftmargin._validation.parameters import check_flag, check_integer

FlagOrAuto = bool | Literal["auto"]


def check_flag_or_auto(name: str, value: object) -> bool | None:
    """Return None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    return check_flag(f'{name}, unless it is "auto",', value)


@dataclass(frozen=True)
class IndexRange:
    """The feature indices that occur in a file or a part of it."""

    file_name: str
    has_index_zero: bool
    max_index: int
    """-1 if there is no entry."""
    declared_features: int = 0
    """The feature count in the count header, if there is one."""

    def count_columns(self, zero_based: bool) -> int:
        return max(self.max_index + zero_based, self.declared_features)


@dataclass(frozen=True)
class Layout:
    """Index i of a file is column i if ``zero_based``, and column i - 1 otherwise."""

    zero_based: bool
    n_features: int

    @property
    def index_base(self) -> int:
        return int(not self.zero_based)

    def drops_entries(self, index_range: IndexRange) -> bool:
        return index_range.max_index + self.zero_based > self.n_features


def infer_zero_based(ranges: Sequence[IndexRange], n_features: int) -> bool | None:
    """Return the index base of files with ``n_features`` columns, or None if it is ambiguous.

    Only index 0 or a maximum index of exactly ``n_features`` identifies the base. A wrong guess
    would shift every column.
    """
    if any(index_range.has_index_zero for index_range in ranges):
        return True
    return False if max(index_range.max_index for index_range in ranges) == n_features else None


@dataclass(frozen=True)
class LayoutRequest:
    """The caller's ``zero_based`` and ``n_features``. None means to infer it from the files."""

    zero_based: bool | None = None
    n_features: int | None = None

    @classmethod
    def from_arguments(cls, zero_based: FlagOrAuto, n_features: int | None) -> LayoutRequest:
        if n_features is not None:
            n_features = check_integer("n_features", n_features, high=MAX_COLUMNS)
        return cls(check_flag_or_auto("zero_based", zero_based), n_features)

    def reject_ambiguous_base(self, ranges: Sequence[IndexRange]) -> None:
        """``n_features`` means that the columns must match another matrix, so do not guess."""
        if self.zero_based is not None or self.n_features is None:
            return
        has_entries = any(index_range.max_index >= 0 for index_range in ranges)
        if has_entries and infer_zero_based(ranges, self.n_features) is None:
            raise ValueError(
                f"The index base of {ranges[0].file_name} is ambiguous: it has no index 0, and its "
                f"maximum index is not n_features={self.n_features}. Pass zero_based=True or "
                "zero_based=False, as for the training data."
            )

    def resolve(self, ranges: Sequence[IndexRange]) -> Layout:
        """Return one layout for all ranges: 0-based if any has index 0, as wide as the widest."""
        zero_based = self.zero_based
        if zero_based is None:
            zero_based = any(index_range.has_index_zero for index_range in ranges)
        if self.n_features is not None:
            return Layout(zero_based, self.n_features)
        widest = max(ranges, key=lambda index_range: index_range.count_columns(zero_based))
        n_features = widest.count_columns(zero_based)
        if n_features > MAX_COLUMNS:
            raise ValueError(
                f"{widest.file_name} needs {n_features:,} columns; the maximum is {MAX_COLUMNS:,}."
            )
        # A file without entries gets one empty column, as in scikit-learn.
        return Layout(zero_based, max(n_features, 1))
