import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from sslax.graph import cells
from sslax.graph.neighbors import nearest_neighbors


def brute_force(x, k, metric="euclidean"):
    distances = cdist(x, x, metric)
    np.fill_diagonal(distances, np.inf)
    indices = np.argsort(distances, kind="stable")[:, :k]
    return indices, np.take_along_axis(distances, indices, 1)


@given(st.integers(2, 256), st.integers(1, 16), st.sampled_from([1e-200, 1.0, 1e200]))
def test_distances_match_brute_force(rows, columns, scale):
    x = np.random.default_rng(rows).normal(size=(rows, columns))
    _, expected = brute_force(x, min(10, rows - 1))
    for storage in (np.asarray, sparse.csr_matrix):
        found = nearest_neighbors(storage((x + 1e6) * scale), 10)
        np.testing.assert_allclose(found.distances / scale, expected, atol=1e-5)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_cosine(rng, storage):
    x = rng.normal(size=(200, 12)) * (rng.random((200, 12)) < 0.7)
    found = nearest_neighbors(storage(x * rng.lognormal(0, 50, (200, 1))), 10, metric="cosine")
    indices, distances = brute_force(x, 10, "cosine")
    np.testing.assert_array_equal(found.indices, indices)
    np.testing.assert_allclose(found.distances**2 / 2, distances, atol=1e-5)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_ties_go_to_the_lowest_row(rng, storage, dtype):
    x = (rng.random((200, 8)) < 0.3).astype(dtype)
    found = nearest_neighbors(storage(x), 10)
    np.testing.assert_array_equal(found.indices, brute_force(x, 10)[0])


def test_tight_clusters_far_apart(rng):
    x = rng.normal(size=(250, 4)) + 1e4 * (np.arange(250) % 3)[:, None]
    np.testing.assert_allclose(nearest_neighbors(x, 10).distances, brute_force(x, 10)[1], atol=1e-2)


def test_many_chunks_and_tiles(rng):
    x = rng.normal(size=(4200, 3))
    _, expected = brute_force(x, 10)
    np.testing.assert_allclose(nearest_neighbors(x, 10).distances, expected, atol=1e-5)


def test_a_wide_sparse_matrix_is_not_densified(rng):
    x = sparse.random_array((2000, 2_000_000), density=1e-6, rng=rng, format="csr")
    assert nearest_neighbors(x, 3).indices.shape == (2000, 3)


def test_traced_search_is_exact(rng):
    x = rng.normal(size=(300, 5)) + 100
    found = jax.jit(lambda x: nearest_neighbors(x, 4))(x)
    np.testing.assert_allclose(found.distances, brute_force(x, 4)[1], atol=1e-4)


@pytest.mark.parametrize("noise", [0.01, 1.0], ids=["projected", "unprojected"])
def test_the_index_has_high_recall_and_skips_most_pairs(rng, monkeypatch, noise):
    latent = rng.normal(size=(8000, 8)) + 2 * rng.normal(size=(40, 8))[rng.integers(40, size=8000)]
    x = (latent @ rng.normal(size=(8, 128)) + noise * rng.normal(size=(8000, 128))).astype("f4")
    plan, plans = cells.plan_visits, []
    monkeypatch.setattr(cells, "plan_visits", lambda *args: plans.append(plan(*args)) or plans[-1])
    if noise == 1:
        monkeypatch.setattr(cells, "project", lambda *args: None)
    found = cells.search_cells(x, x, 10, np.arange(8000), [None])
    expected = np.argsort(cdist(x[:500], x))[:, 1:11]
    assert (found.indices[:500, :, None] == expected[:, None]).any(2).mean() >= 0.99
    [(_, visits)] = plans
    assert np.mean([sum(map(len, tile)) for tile in visits]) < 4000


def test_the_index_notices_a_bad_projection(rng, monkeypatch):
    x = rng.normal(size=(3000, 4)).astype("f4")
    monkeypatch.setattr(cells, "project", lambda *args: (x[:600, :1].copy(), x[:, :1].copy()))
    found = cells.search_cells(x[:600], x, 10, np.arange(600), [None])
    assert (found.indices == brute_force(x, 10)[0][:600]).mean() > 0.98
