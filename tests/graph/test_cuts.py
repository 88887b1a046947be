import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslax.graph.cuts import cut_weight, min_cut, multiway_cut
from sslax.graph.graph import Graph

PAIRS = np.array(list(itertools.combinations(range(9), 2)))


def random_graph(seed):
    rng = np.random.default_rng(seed)
    kept = (rng.random(len(PAIRS)) < 0.4) | (np.diff(PAIRS)[:, 0] == 1)
    return Graph.from_edges(PAIRS, 9, kept * rng.lognormal(rng.uniform(-20, 20), 1, len(PAIRS)))


def weigh(graph, parts):
    return (parts[..., PAIRS[:, 0]] != parts[..., PAIRS[:, 1]]) @ np.asarray(graph.weights, float)


def every_labelling(labels, num_classes):
    choices = [range(num_classes) if label < 0 else [label] for label in labels]
    return np.array(list(itertools.product(*choices)))


@given(st.integers(0, 10**6))
def test_the_minimum_cut_is_the_lightest(seed):
    graph, labels = random_graph(seed), np.array([0, -1, -1, 1, -1, -1, -1, -1, 0])
    parts = min_cut(graph, labels)
    assert (parts == labels)[labels >= 0].all()
    least = weigh(graph, every_labelling(labels, 2)).min()
    assert cut_weight(graph, parts) == pytest.approx(least, rel=1e-6, abs=0)


@given(st.integers(0, 10**6), st.integers(3, 4))
def test_the_multiway_cut_is_within_its_bound(seed, num_classes):
    graph, labels = random_graph(seed), np.full(9, -1)
    labels[: 2 * num_classes : 2] = range(num_classes)
    parts = multiway_cut(graph, labels, num_classes)
    assert (parts == labels)[labels >= 0].all()
    assert parts.min() == 0
    least = weigh(graph, every_labelling(labels, num_classes)).min()
    assert weigh(graph, parts) <= (2 - 2 / num_classes) * least * (1 + 1e-6)


def test_expansion_improves_on_isolating_cuts():
    # Isolation leaves nodes 3 and 4 to class 2, whose cut is heaviest but barely touches them.
    edges = [[0, 3], [1, 4], [3, 4], [2, 3], [2, 0], [2, 1]]
    graph = Graph.from_edges(edges, 5, [3.0, 2.5, 9.0, 1.0, 20.0, 20.0])
    assert multiway_cut(graph, [0, 1, 2, -1, -1], 3).tolist() == [0, 1, 2, 0, 0]


def test_components_take_only_their_own_classes(problem):
    graph, _, labels = problem
    parts = multiway_cut(graph, labels, 3)
    assert set(parts[24:30]) == {1, 2}
    assert parts[30:].tolist() == [2, 2, 2, -1, -1, -1, 1, -1]
