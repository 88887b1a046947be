import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, special
from sklearn.metrics import jaccard_score
from sklearn.metrics.pairwise import cosine_similarity

import sslax
from sslax.losses.masks import otsu_threshold

seeds = st.integers(0, 2**16)


def test_the_losses_match_numpy(transform, rng):
    mask = rng.random((3, 5, 4), np.float32) * np.float32([1, 0.1, 0.01])[:, None, None]
    x, y = rng.normal(size=(2, 3, 5, 4, 2)).astype(np.float32)
    edge = np.pad(np.zeros((3, 2), bool), 1, constant_values=True)
    cases = [
        (sslax.blend, (mask, x, y), mask[..., None] * x + (1 - mask[..., None]) * y),
        (sslax.cycle_loss, (x, y), np.abs(x - y).mean()),
        (sslax.softness_loss, (mask,), (mask - mask**2).mean()),
        (sslax.border_loss, (mask,), mask[:, edge].mean()),
        (
            lambda m: sslax.shortfall_loss(m, 0.2),
            (mask,),
            np.log(0.2 / mask[1:].mean((1, 2))).sum() / 3,
        ),
    ]
    for function, args, expected in cases:
        np.testing.assert_allclose(transform(function)(*args), expected, rtol=1e-4, atol=1e-6)


def test_a_saturated_empty_mask_still_has_a_gradient():
    loss = lambda logit: sslax.shortfall_loss(jax.nn.sigmoid(logit + np.zeros((1, 2, 2))), 0.1)  # noqa: E731
    assert jax.grad(loss)(-15.0) == pytest.approx(-1, abs=1e-3)


def test_the_text_losses_match_loops(transform, rng):
    images, captions = rng.normal(size=(2, 5, 3)).astype(np.float32)
    s = cosine_similarity(images, captions)
    hinges = [
        max(0, 0.2 - s[i, i] + s[i, j]) + max(0, 0.2 - s[i, i] + s[j, i])
        for i, j in itertools.permutations(range(5), 2)
    ]
    found = transform(sslax.ranking_loss)(images, captions)
    np.testing.assert_allclose(found, np.mean(hinges), rtol=1e-5)

    logits = rng.normal(size=(3, 7)).astype(np.float32)
    right, wrong, fake = special.expit(logits)
    expected = -(np.log(right) + np.log(1 - wrong) / 2 + np.log(1 - fake) / 2).mean()
    np.testing.assert_allclose(transform(sslax.text_discriminator_loss)(*logits), expected, 1e-5)


@given(seeds)
def test_the_measures_match_scikit_learn_and_scipy(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((4, 6, 5), np.float32)
    truth = rng.random(mask.shape) < np.array([0, 0.05, 0.1, 0.5])[:, None, None]
    mask[0] /= 1 + seed % 2
    for m, t, iou, inside in zip(
        mask, truth, sslax.iou(mask, truth), sslax.peak_in_box(mask, truth), strict=True
    ):
        assert iou == pytest.approx(jaccard_score(t.ravel(), m.ravel() >= 0.5, zero_division=1))
        assert inside == any(m[box].max() == m.max() for box in ndimage.find_objects(1 * t))


@given(seeds)
def test_otsus_cut_has_the_least_variance_within_its_sides(seed):
    values = np.random.default_rng(seed).exponential(size=50).astype(np.float32)

    def within(cut):
        return sum(len(side) * side.var() for side in (values[values < cut], values[values >= cut]))

    best = min(map(within, np.linspace(values.min(), values.max(), 65)[1:-1]))
    assert within(float(otsu_threshold(values))) == pytest.approx(best, rel=1e-4)


def test_the_mask_is_what_the_edits_change(transform, rng):
    region = rng.random((2, 6, 6)) < 0.3
    edits = rng.normal(0, 0.01, (5, 2, 6, 6, 3)) + region[..., None] * rng.normal(
        size=(5, 1, 1, 1, 3)
    )
    found = transform(sslax.variation_mask)(edits.astype(np.float32))
    np.testing.assert_array_equal(found >= 0.5, region)
    assert sslax.variation_mask(rng.normal(0, 1e-4, (4, 1, 3, 3, 1))).max() < 0.1
