import numpy as np
import pytest
from sklearn.datasets import make_circles, make_moons

from sslax.estimators import PoissonClassifier


@pytest.mark.parametrize(
    ("x", "truth"),
    [
        make_moons(250, noise=0.07, random_state=0),
        make_circles(250, noise=0.05, factor=0.45, random_state=0),
    ],
)
def test_poisson_stops_at_float32s_floor_on_nearly_separate_classes(x, truth):
    y = np.full(250, -1)
    for label in (0, 1):
        y[np.flatnonzero(truth == label)[:3]] = label
    model = PoissonClassifier().fit(x, y)
    assert model.converged_
    assert model.n_iter_ < 200
