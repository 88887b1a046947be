import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import sslax
from sslax.losses.mixmatch import draw_pairing

KEY = jax.random.key(0)


def test_matches_algorithm_1(transform, rng):
    """Input i is the i-th unit vector, so a mixed row shows what went into it."""
    x, u, y = np.eye(3, 7), np.eye(4, 7, 3), np.array([2, 0, 1])
    w = rng.normal(size=(7, 3))
    run = transform(lambda key: sslax.mixmatch(key, lambda v: v @ w, lambda _, v: 2 * v, x, y, u))
    mixed = run(KEY)

    shares = np.concatenate([mixed.x, mixed.u]) / 2
    guesses = special.softmax(2 * w[3:], -1) ** 2
    originals = np.concatenate([np.eye(3)[y], guesses / guesses.sum(1, keepdims=True)])
    found = np.concatenate([mixed.targets_x, mixed.targets_u])
    np.testing.assert_allclose(found, shares @ originals, atol=1e-6)
    np.testing.assert_array_equal(shares.argmax(1), [0, 1, 2, 3, 4, 5, 6, 3, 4, 5, 6])
    assert (shares[:3, 3:] > 0).any()
    assert ((shares > 0).sum(1) <= 2).all()


def test_guesses_average_distinct_views(rng):
    x, u = rng.normal(size=(2, 4, 3))
    y = rng.dirichlet(np.ones(3), 4)
    mixed = jax.jit(
        lambda: sslax.mixmatch(
            KEY, lambda v: v, sslax.gaussian_noise, x, y, u, 3, 1.0, mixing="none"
        )
    )()
    views = np.array(mixed.u, float).reshape(3, 4, 3)
    assert views.std(0).min() > 0
    expected = np.tile(special.softmax(views, -1).mean(0), (3, 1))
    np.testing.assert_allclose(mixed.targets_u, expected, atol=1e-6)
    np.testing.assert_allclose(mixed.targets_x, y, atol=1e-7)


def test_bf16_inputs_stay_bf16_and_guesses_pass_no_gradient():
    x = jnp.eye(3, dtype=jnp.bfloat16)

    def total(w):
        mixed = sslax.mixmatch(KEY, lambda v: w * v, lambda _, v: v, x, jnp.arange(3), x)
        assert (mixed.x.dtype, mixed.targets_u.dtype) == (jnp.bfloat16, jnp.float32)
        return jnp.square(mixed.targets_u).sum()

    assert jax.jit(jax.grad(total))(1.0) == 0


@pytest.mark.parametrize(
    ("mixing", "labeled", "unlabeled", "across"),
    [
        ("all", True, True, True),
        ("separate", True, True, False),
        ("labeled", True, False, False),
        ("unlabeled", False, True, False),
        ("none", False, False, False),
    ],
)
def test_mixing_variants(mixing, labeled, unlabeled, across):
    partners, weights = jax.device_get(draw_pairing(KEY, 20, 40, 0.75, mixing))
    np.testing.assert_array_equal(np.sort(partners), np.arange(60))
    assert (partners != np.arange(60)).mean() > 0.8
    assert (weights[:20] < 1).any() == labeled
    assert (weights[20:] < 1).any() == unlabeled
    assert (partners[:20] >= 20).any() == across
