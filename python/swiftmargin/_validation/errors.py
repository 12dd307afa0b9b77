"""Typed errors for invalid input. Callers read and replace their fields, never their text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any


@dataclass(eq=False)
class InputError(ValueError):
    """An invalid argument, formatted as ``{name} {problem} at row {row}, column {column}``.

    ``dataclasses.replace`` gives a copy with another ``name``, location or ``advice``.
    """

    name: str
    """The argument or parameter, such as ``"X"`` or ``"tol"``."""
    problem: str
    """The predicate of the message, such as ``"contains NaN"``."""
    row: int | None = None
    column: int | None = None
    column_name: str | None = None
    advice: str = ""
    """Complete sentences that follow the message."""

    def __post_init__(self) -> None:
        super().__init__(self._format_message())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    def _format_message(self) -> str:
        indices = {"row": self.row, "column": self.column}
        location = ", ".join(f"{axis} {i}" for axis, i in indices.items() if i is not None)
        if self.column_name is not None:
            location += f" ({self.column_name!r})"
        message = f"{self.name} {self.problem}" + (f" at {location}" if location else "")
        return f"{message}. {self.advice}".rstrip()


class ParameterError(InputError):
    """An option has an invalid value."""


class DataError(InputError):
    """X, y or sample_weight has an invalid shape or entry."""


class DataTypeError(DataError, TypeError):
    """An entry has a type that cannot be converted to a number."""


class ContinuousTargetError(DataError):
    """A classifier received a regression target."""


@contextmanager
def offset_error_rows(first_row: int) -> Iterator[None]:
    """Report errors in a block by their row in the whole array, where it starts at first_row."""
    try:
        yield
    except InputError as error:
        if error.row is None:
            raise
        raise replace(error, row=error.row + first_row) from None


@contextmanager
def name_error_columns(table: object) -> Iterator[None]:
    """Add the column's name to errors in ``table``, if it is a DataFrame with string names."""
    try:
        yield
    except DataError as error:
        names = list(getattr(table, "columns", ()))
        name = dict(enumerate(names)).get(error.column) if error.column is not None else None
        if not isinstance(name, str):
            raise
        raise replace(error, column_name=name) from None
