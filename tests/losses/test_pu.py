import jax
import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit

import sslax


def parts(p, u, prior):
    return prior * expit(-p).mean(), expit(u).mean() - prior * expit(p).mean()


def test_upu_equals_the_supervised_risk_when_u_is_the_mixture(transform, rng):
    p, n = rng.normal(1, 1, 3), rng.normal(-1, 1, 7)
    expected = 0.3 * expit(-p).mean() + 0.7 * expit(n).mean()

    def risks(p, n, u):
        blends = [sslax.pnu_risk(p, n, u, 0.3, eta) for eta in (-1, -0.4, 0, 0.4)]
        return sslax.pn_risk(p, n, 0.3), sslax.pu_risk(p, u, 0.3, non_negative=False), *blends

    np.testing.assert_allclose(transform(risks)(p, n, np.r_[p, n]), expected, rtol=1e-5)


@pytest.mark.parametrize("overfit", [False, True])
def test_nnpu_value_and_descent_direction(transform, rng, overfit):
    logits = rng.normal(size=10) + overfit * np.repeat([3, -3], 5)
    positive, negative = parts(logits[:5], logits[5:], 0.5)
    assert (negative < 0) == overfit
    value, grad = transform(jax.value_and_grad(lambda z: sslax.pu_risk(z[:5], z[5:], 0.5)))(logits)
    assert value == pytest.approx(positive + max(negative, 0), rel=1e-5)
    weights = (0, -1) if overfit else (1, 1)
    expected = optimize.approx_fprime(logits, lambda z: np.dot(weights, parts(z[:5], z[5:], 0.5)))
    np.testing.assert_allclose(grad, expected, atol=1e-6)


@pytest.mark.parametrize("eta", [-0.25, 0.25])
def test_pnu_picks_its_side_by_the_sign_of_eta(rng, eta):
    p, n, u = rng.normal(size=(3, 6))
    other = sum(parts(p, u, 0.4) if eta > 0 else parts(-n, -u, 0.6))
    expected = 0.75 * (0.4 * expit(-p).mean() + 0.6 * expit(n).mean()) + 0.25 * other
    assert sslax.pnu_risk(p, n, u, 0.4, eta, non_negative=False) == pytest.approx(
        expected, rel=1e-5
    )


@pytest.mark.parametrize("prior", [0.1, 0.5, 0.8])
def test_class_prior_from_overlapping_scores(transform, rng, prior):
    unlabeled = rng.normal(size=20_000) + 3.5 * (rng.random(20_000) < prior)
    found = transform(sslax.class_prior)(rng.normal(3.5, 1, 3000), unlabeled)
    assert found == pytest.approx(prior, abs=0.025)
