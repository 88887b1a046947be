"""From a prediction's margin to the chance that it is right."""

import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import minimize
from scipy.special import expit, log_expit


def calibrate(
    margins: Float[np.ndarray, " rows"],
    held_out_margins: Float[np.ndarray, "repeats labeled"],
    correct: Bool[np.ndarray, "repeats labeled"],
) -> Float[np.ndarray, " rows"]:
    """Fits a rising logistic curve to how often held-out predictions were right (Platt scaling).

    Priors on its level and slope keep a handful of labels, all right, from promising certainty.
    Repeats share their rows, so together they count as one observation of each.

    Example:
        >>> held_out = np.array([[0.1, 0.2, 2.0, 3.0]])
        >>> low, high = calibrate(np.array([0.1, 3.0]), held_out, held_out > 1)
        >>> print(0 < low < 0.5 < high < 0.9)
        True
    """
    # Square roots, because a few margins are far larger than the rest.
    roots = np.sqrt(held_out_margins)
    center, spread = roots.mean(), roots.std() or 1.0
    scores, signs = (roots - center) / spread, np.where(correct, 1, -1)

    def loss(curve: np.ndarray) -> float:
        level, slope = curve
        likelihood = log_expit(signs * (level + slope * scores)).mean(0).sum()
        return (level / 2) ** 2 / 2 + (slope - 1) ** 2 / 0.5 - likelihood

    level, slope = minimize(loss, [0.0, 1.0], bounds=[(None, None), (0.05, None)]).x
    ceiling = (correct.shape[1] + 1) / (correct.shape[1] + 2)  # The rule of succession.
    return np.minimum(expit(level + slope * (np.sqrt(margins) - center) / spread), ceiling)
