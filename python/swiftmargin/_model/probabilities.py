"""Converts scores to probabilities whose argmax is always the predicted class."""

import numpy as np
lazy from scipy.special import expit, log_expit, softmax

from swiftmargin._validation.arrays import Floats

MIN_SLOPE = 1e-6
"""Keeps calibrated probabilities increasing in the score even if it is uninformative."""


def compute_probabilities(
    scores: Floats, calibration: Floats | None, *, is_multilabel: bool
) -> Floats:
    """Return a probability for each class or label. Without ``calibration``, scores are log-odds.

    With more than two classes the sigmoids are normalized to sum to 1, as in LIBLINEAR.
    """
    log_odds = scores if calibration is None else calibration[:, 0] * scores + calibration[:, 1]
    if is_multilabel or scores.shape[1] == 1:
        if calibration is not None:  # Clip the log-odds so that they keep the sign of the score.
            limit = MIN_SLOPE * scores
            log_odds = np.where(
                scores > 0, np.maximum(log_odds, limit), np.minimum(log_odds, limit)
            )
        # The sigmoid of a tiny positive score would round to 0.5.
        positive: Floats = np.maximum(expit(log_odds), (scores > 0) * np.nextafter(0.5, 1.0))
        # 1 - positive would round small probabilities of the negative class to 0.
        return positive if is_multilabel else np.hstack([expit(-log_odds), positive])
    return compute_softmax(log_expit(log_odds), scores)


def compute_softmax(logits: Floats, scores: Floats) -> Floats:
    """Normalize ``exp(logits)``. Where rounding ties classes, the highest of ``scores`` wins."""
    probabilities: Floats = softmax(logits, axis=1)
    best = scores.argmax(axis=1)
    tied = np.flatnonzero(probabilities.argmax(axis=1) != best)
    probabilities[tied, best[tied]] = np.nextafter(probabilities[tied].max(axis=1), 1.0)
    return probabilities
