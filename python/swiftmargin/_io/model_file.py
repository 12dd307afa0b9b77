"""Writes swiftmargin's model file, and reads it or LIBLINEAR's."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from swiftmargin._io import archive, liblinear
from swiftmargin._io.saved_model import SavedModel
from swiftmargin._io.serializers import (
    VERSION_1_LINKS,
    deserialize_model,
    is_version_1_training,
    serialize_model,
)
from swiftmargin._io.sources import PathLike, get_source_name
from swiftmargin._io.sparse_coef import pack_coef

LATEST_VERSION = 2
VERSION_1_PARAMETERS = frozenset(
    """C Cs callback class_weight cv epsilon fit_intercept intercept_scaling loss max_passes
    max_seconds n_threads probability random_state scoring solver tol verbose warm_start""".split()  # noqa: SIM905
)
"""The parameters that a reader of version 1 accepts. Any other needs version 2."""
_FORMAT_NAME = "swiftmargin model"
_SIGNATURE_BYTES = 256


def write_model(file: IO[bytes], saved: SavedModel) -> None:
    """Write the lowest version that holds ``saved``, so that earlier releases can read it."""
    content = serialize_model(saved)
    is_version_1 = (
        saved.parameters.keys() <= VERSION_1_PARAMETERS
        and saved.estimator_name not in ("LinearRegressorCV", "LinearOneClassSVM")
        and not saved.has_single_class
        and saved.model.link in VERSION_1_LINKS
        and not saved.model.is_sparse
        and is_version_1_training(content["training"])
    )
    version = 1 if is_version_1 else LATEST_VERSION
    content = {"format": _FORMAT_NAME, "version": version} | content
    if not is_version_1:
        content["coef"] = pack_coef(saved.model.coef)
    archive.write_archive(file, content)


def read_model(source: PathLike | IO[bytes], *, memory_map: bool = False) -> SavedModel:
    """Read a model in either format from a path, an open binary file or a pipe.

    ``memory_map`` needs the path of a regular file in swiftmargin's format.
    """
    name = get_source_name(source)
    is_path = isinstance(source, str | os.PathLike)
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            source = stack.enter_context(Path(source).open("rb"))
        head = source.read(_SIGNATURE_BYTES)
        if not head:
            raise ValueError(f"{name} is empty; expected a model file.")
        is_archive = archive.MAGIC.startswith(head[: len(archive.MAGIC)])
        if not is_archive and not liblinear.is_model(head):
            raise _create_unknown_format_error(name)
        if memory_map and not (is_path and is_archive and source.seekable()):
            raise ValueError(
                f"{name} cannot be memory-mapped: memory_map=True needs the path of a regular "
                "file in swiftmargin's format."
            )
        if source.seekable() and source.tell() == len(head):
            source.seek(0)
        else:
            source = io.BytesIO(head + source.read())
        if is_archive:
            return _read_archive(source, name, memory_map)
        return liblinear.read_model(source, name)


@contextmanager
def report_corruption(name: str) -> Iterator[None]:
    """Convert the many exception types of zipfile, json and NumPy to one ValueError."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(f"{name} is truncated or corrupt: {cause}.") from error


def _read_archive(file: IO[bytes], name: str, memory_map: bool) -> SavedModel:
    with report_corruption(name):
        reader = archive.ArchiveReader(file, mapped_prefix="coef." if memory_map else None)
        document = reader.read_document()
    if not isinstance(document, dict) or document.get("format") != _FORMAT_NAME:
        raise _create_unknown_format_error(name)
    if document.get("version") not in range(1, LATEST_VERSION + 1):
        raise ValueError(
            f"{name} is a model file of version {document.get('version')}, but this release reads "
            f"versions 1 to {LATEST_VERSION}. Upgrade swiftmargin."
        )
    with report_corruption(name):
        saved = deserialize_model(reader.decode(document))
        saved.validate()
    return saved


def _create_unknown_format_error(name: str) -> ValueError:
    return ValueError(f"{name} is not a model file of swiftmargin or of LIBLINEAR.")
