import numpy as np
from numpy.typing import NDArray

class Tally:
    n_lines: int
    n_rows: int
    largest_index: int
    has_index_zero: bool
    has_label_lists: bool

class CountHeader:
    n_rows: int
    n_features: int

class Parser:
    def __init__(self, allows_index_zero: bool, allows_header: bool) -> None: ...
    def feed(self, text: NDArray[np.uint8], n_threads: int) -> str | None: ...
    def take(
        self,
    ) -> tuple[
        NDArray[np.float64],
        NDArray[np.int32],
        NDArray[np.int64],
        NDArray[np.float64],
        NDArray[np.int64],
    ]: ...
    tally: Tally
    header: CountHeader | None
