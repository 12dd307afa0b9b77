"""Trains on generated sparse rows, and prints held-out accuracy, the gap and the time."""

import numpy as np
from scipy import sparse

from swiftmargin import LinearClassifier

N_ROWS, N_COLUMNS, ROW_SIZE, N_HELD_OUT = 120_000, 1_000_000, 100, 20_000

# Unit-norm rows with one word from each of 100 vocabularies, with skewed word frequencies.
rng = np.random.default_rng(0)
vocabulary_size = N_COLUMNS // ROW_SIZE
words = (vocabulary_size ** (rng.random((N_ROWS, ROW_SIZE)) ** 2)).astype(int) - 1
columns = (words + vocabulary_size * np.arange(ROW_SIZE)).ravel()
X = sparse.csr_array(
    (np.full(columns.size, ROW_SIZE**-0.5), columns, ROW_SIZE * np.arange(N_ROWS + 1)),
    shape=(N_ROWS, N_COLUMNS),
)
scores = X @ rng.normal(size=N_COLUMNS)
y = scores > np.median(scores)

model = LinearClassifier().fit(X[N_HELD_OUT:], y[N_HELD_OUT:])

print(f"Trained on {X[N_HELD_OUT:].nnz:,} non-zeros in {N_COLUMNS:,} columns")
print(f"Held-out accuracy  {model.score(X[:N_HELD_OUT], y[:N_HELD_OUT]):.1%}")
print(f"Duality gap        {model.gap_[0]:.1e} of the objective")
print(f"Time               {model.result_.seconds:.2f} s")
