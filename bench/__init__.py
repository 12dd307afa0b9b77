"""Benchmarks of swiftmargin against LIBLINEAR, scikit-learn, Snap ML and cyanure (the peers).

Run them from the repository's root. The ``bench`` extra installs the peers, except Snap ML and
cyanure: set BENCH_PEER_PYTHON to a Python 3.12 that has those. Missing peers are skipped, and the
results list those that ran. Every command but the sweep takes ``--data DIRECTORY``; without it,
generated data replace the real data sets.

    python -m bench [workload or group ...]     training
    python -m bench.search                      a cross-validated search over C
    python -m bench.prediction                  prediction of a batch and of one row
    python -m bench.scaling                     CPU contention, row count and memory
    python -m bench.threads [workload ...]      1, 2, 4, ... threads
    python -m bench.checker                     check_growth
    python -m bench.sweep [--first SEED]        a hundred random problems, ranked by ratio
    python -m bench.l1                          L1 fits and paths
    python -m bench.regression                  Poisson, quantile, Huber and epsilon-insensitive
    python -m bench.multiclass                  multinomial, Crammer-Singer and one-class
    python -m bench.streaming                   partial_fit and train --stream
    python -m bench.labels                      pruned models and many labels (real data only)
    python -m bench.compare --build ...         two or more builds of swiftmargin
    python -m bench.accuracy                    held-out accuracy and log loss
    python -m bench.tolerance                   the default tol against tol=1e-12
    python -m bench.paper                       the paper's solvers and the perceptron
    python -m bench.figures                     the paper's figures
    python -m bench.reading                     svmlight files
    python -m bench.command                     the command line
    python -m bench.beyond_memory               a store with a cold page cache
    python -m bench.cluster                     fits on Dask

The first six merge their measurements into results.json in the ``--output`` directory, and
regenerate results.md from that file.

Method
------
Problem. Every library minimizes ||w||^2 / 2 + C sum_i loss(y_i, x_i . w), one-vs-rest, without an
intercept, because the peers penalize theirs. swiftmargin's default fit, which has a free intercept,
is timed too. Column indices are sorted unless the workload says otherwise.

Accuracy. A fit qualifies if its objective, recomputed here in float64, is within 1e-4 of the
optimum. The optimum is the lowest objective of any fit, including fits at tight tolerances. The
benchmark confirms it with the lower bound f(w) - ||grad f(w)||^2 / 2, and reports where it cannot.

Scope. The whole public call is timed, with its validation and conversions. The one exception favors
a peer: LIBLINEAR receives dense data as a CSR matrix, because its wrapper converts arrays slowly.

Tuning. swiftmargin runs with default settings. For each peer, solver and thread count (one or two),
a search over tolerances of 1, 2 and 5 times a power of ten finds the loosest that qualifies. These
trials run in a child process, which is killed at the timeout, or after 1.3 times the best time so
far plus 0.15 s. On large problems the candidates are first screened on a sixteenth of the rows.
Those within three times the best time are kept (one per library, if the best took over 0.4 s), as
is LIBLINEAR's recommended solver for that shape. Trials are cached by data, peer versions and
hardware, so tune on an idle machine, or delete the cache's tuning directory.

Timing. swiftmargin and the fastest candidates then alternate in one run. A figure is the median of
five samples after a warm-up, or of two for calls over 10 s. The ratio is against the fastest peer.
If no peer qualified within the timeout, the ratio is a lower bound.
"""
