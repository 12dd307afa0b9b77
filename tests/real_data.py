"""The optional real data sets, which are outside the repository."""

from pathlib import Path

import pytest

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
SVMLIGHT_DIRECTORY = DATA_DIRECTORY / "svmlight"
requires_real_data = pytest.mark.skipif(
    not SVMLIGHT_DIRECTORY.is_dir(), reason="needs the real data sets"
)
