import re

import jax
import numpy as np
import pytest

import sslax
from sslax.estimators import HarmonicClassifier
from sslax.graph import cells, devices, neighbors, scan


@pytest.mark.parametrize(("exact", "kernel"), [(True, "scan_all"), (False, "_scan_candidates")])
def test_every_device_searches_and_the_result_is_the_same(rng, monkeypatch, exact, kernel):
    x = rng.normal(size=(1100 if exact else 4200, 4)).astype(np.float32)
    monkeypatch.setattr(neighbors, "_EXACT_PAIRS", 0)
    alone, used, module = (
        sslax.nearest_neighbors(x, 3, exact=exact),
        set(),
        scan if exact else cells,
    )
    original = getattr(module, kernel)

    def watched(*args, **options):
        found = original(*args, **options)
        used.update(found[0].devices())
        return found

    monkeypatch.setattr(module, kernel, watched)
    monkeypatch.setattr(devices, "SHARED_PAIRS", 0)
    np.testing.assert_equal(sslax.nearest_neighbors(x, 3, exact=exact), alone)
    assert used == set(jax.devices())
    used.clear()
    with jax.default_device(jax.devices()[2]):
        sslax.nearest_neighbors(x, 3, exact=exact)
    assert used == {jax.devices()[2]}


def test_a_sharded_solve_matches_and_never_gathers_the_edges(rng):
    graph = sslax.knn_graph(rng.normal(size=(301, 3)), 9)
    labels, sharded = np.where(np.arange(301) < 9, np.arange(301) % 3, -1), graph.sharded()
    shard = sharded.rows.neighbors.addressable_shards[0].data
    assert shard.shape[1] == -(-graph.rows.neighbors.shape[1] // 4)

    solve = jax.jit(lambda graph: sslax.harmonic(graph, labels, 3)).lower(sharded).compile()
    found = solve(sharded)
    assert found.converged
    np.testing.assert_allclose(found.value, sslax.harmonic(graph, labels, 3).value, atol=2e-5)
    kinds = set(re.findall(r" (all-\w+|collective-\w+)[-\w]*\(", solve.as_text()))
    assert kinds == {"all-reduce"}


def test_an_estimator_shards_a_large_graph(rng, monkeypatch):
    x, y = rng.normal(size=(200, 3)), np.r_[0, 1, 0, 1, np.full(196, -1)]
    alone, calls, sharded = HarmonicClassifier().fit(x, y), [], sslax.Graph.sharded
    monkeypatch.setattr(devices, "SHARED_EDGES", 0)
    monkeypatch.setattr(sslax.Graph, "sharded", lambda *args: calls.append(1) or sharded(*args))
    shared = HarmonicClassifier().fit(x, y)
    assert calls
    np.testing.assert_allclose(shared.label_distributions_, alone.label_distributions_, atol=1e-4)
