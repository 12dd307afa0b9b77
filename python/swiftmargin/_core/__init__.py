"""Loads the compiled core for the best instruction set that the CPU supports.

Each submodule of the core becomes a submodule of this package, typed by the stub of the same name.
"""

import importlib
import os
import sys
from pathlib import Path

from swiftmargin._core import cpu

_INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


def _select_instruction_set() -> str:
    limit = os.environ.get("SWIFTMARGIN_INSTRUCTION_SET") or _INSTRUCTION_SETS[-1]
    if limit not in _INSTRUCTION_SETS:
        raise ImportError(
            f"SWIFTMARGIN_INSTRUCTION_SET must be one of {_INSTRUCTION_SETS}, not {limit!r}."
        )
    highest = min(limit, cpu.detect_instruction_set(), key=_INSTRUCTION_SETS.index)
    for name in _INSTRUCTION_SETS[_INSTRUCTION_SETS.index(highest) :: -1]:
        if any((Path(directory) / name).is_dir() for directory in __path__):
            return name
    raise ImportError(f"This build of swiftmargin has no core for {highest} or below.")


instruction_set = _select_instruction_set()
_submodules = importlib.import_module(f"{__name__}.{instruction_set}.native").submodules
globals().update(_submodules)
sys.modules.update({module.__name__: module for module in _submodules.values()})
