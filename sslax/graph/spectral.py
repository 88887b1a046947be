"""Spectral partitioning, with and without labels. These run on the host, in SciPy."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from sslax.graph.graph import Graph
from sslax.graph.labels import checked_labels, to_probabilities


def spectral_embedding(
    graph: Graph, dimensions: int
) -> tuple[Float[np.ndarray, " dimensions"], Float[np.ndarray, "nodes dimensions"]]:
    """Returns the smallest eigenvalues of L v = λ D v, and eigenvectors with vᵀ D v = 1.

    The first vectors mark the connected components, largest first.
    """
    if not 1 <= dimensions <= graph.num_nodes:
        raise ValueError(
            f"A graph of {graph.num_nodes} nodes has 1 to {graph.num_nodes} eigenvectors or "
            f"parts; got {dimensions}."
        )
    return _smoothest(graph.to_scipy(), dimensions)


def spectral_partition(graph: Graph, num_parts: int = 2) -> Int[np.ndarray, " nodes"]:
    """Splits a graph, without labels, by relaxing the normalised cut (Shi and Malik 2000).

    The embedding is rounded by pivoted QR (Damle, Minden and Ying 2019), which needs no seed.

    Example:
        >>> triangles = [[0, 1], [1, 2], [0, 2], [3, 4], [4, 5], [3, 5]]
        >>> spectral_partition(Graph.from_edges([*triangles, [2, 3]], 6)).tolist()
        [0, 0, 0, 1, 1, 1]
    """
    _, vectors = spectral_embedding(graph, num_parts)
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:num_parts]
    rotation, _ = linalg.polar(vectors[pivots].T)
    parts = np.abs(vectors @ rotation).argmax(1)
    _, first, parts = np.unique(parts, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[parts]


def spectral_regression(
    graph: Graph, labels: Any, num_classes: int, dimensions: int = 32, smoothness: float = 0.25
) -> Float[np.ndarray, "nodes classes"]:
    """Fits the labels with each component's smoothest eigenvectors; returns probabilities.

    This is Belkin and Niyogi's (2004) regression with a penalty on the fit's energy, so that
    it needs no more labels than vectors. Labeled nodes keep their labels, and nodes that no
    label reaches are uniform.

    Args:
        dimensions: Eigenvectors per component. Use a few times the number of classes.
        smoothness: The penalty on the last eigenvector, relative to the mean squared error.
    """
    labels = checked_labels(labels, graph.num_nodes, num_classes)
    if dimensions < 1 or not smoothness > 0:
        raise ValueError(
            f"dimensions and smoothness must be positive; got {dimensions} and {smoothness}."
        )
    matrix, labeled = graph.to_scipy(), labels >= 0
    count, components = csgraph.connected_components(matrix, directed=False)
    one_hot = np.eye(num_classes)[labels] * labeled[:, None]
    counts = np.zeros((count, num_classes))
    np.add.at(counts, components[labeled], one_hot[labeled])
    scores = counts[components]
    contested = ((counts > 0).sum(1) > 1) & (np.bincount(components, ~labeled) > 0)
    for component in np.flatnonzero(contested):
        nodes = np.flatnonzero(components == component)
        values, vectors = _smoothest(matrix[nodes][:, nodes], min(dimensions, len(nodes)))
        vectors /= vectors[0, 0]  # The constant vector becomes 1, and all have mean square 1.
        known = vectors[labeled[nodes]]
        penalty = len(known) * smoothness * np.diag(values / (values[-1] or 1))
        moments = known.T @ one_hot[nodes][labeled[nodes]]
        scores[nodes] = vectors @ np.linalg.solve(known.T @ known + penalty, moments)
    return np.where(labeled[:, None], one_hot, to_probabilities(scores))


def _smoothest(matrix: sparse.csr_array, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    size, degree = matrix.shape[0], matrix.sum(1)
    root = np.sqrt(np.where(degree > 0, degree, 1))
    count, components = csgraph.connected_components(matrix, directed=False)
    volume = np.bincount(components, root**2)
    flat = sparse.csc_array((root / np.sqrt(volume[components]), (np.arange(size), components)))
    largest = np.argsort(-np.bincount(components), kind="stable")[:dimensions]
    values, vectors = np.zeros(len(largest)), flat[:, largest].toarray()
    if (wanted := dimensions - count) > 0:
        normalized = sparse.diags_array(1 / root) @ matrix @ sparse.diags_array(1 / root)

        def product(v: np.ndarray) -> np.ndarray:
            # Lanczos overlooks copies of a repeated eigenvalue, and every component has the
            # same top one. Those vectors are known, so push them below the spectrum.
            return normalized @ v - 3 * (flat @ (flat.T @ v))

        if size <= max(512, 4 * wanted):
            top, rest = linalg.eigh(
                product(np.eye(size)), subset_by_index=(size - wanted, size - 1)
            )
        else:
            top, rest = _lanczos(LinearOperator((size, size), product, dtype=float), wanted)
        values = np.concatenate([values, np.maximum(1 - top[::-1], 1e-15)])
        vectors = np.concatenate([vectors, rest[:, ::-1]], 1)
    return values, vectors / root[:, None]


def _lanczos(operator: LinearOperator, count: int) -> tuple[np.ndarray, np.ndarray]:
    start = np.random.default_rng(0).normal(size=operator.shape[0])
    try:
        return eigsh(
            operator, count, which="LA", v0=start, ncv=max(3 * count, 64), tol=1e-7, maxiter=1000
        )
    except ArpackNoConvergence as error:
        raise RuntimeError(
            f"Only {len(error.eigenvalues)} of {count} eigenvectors converged: the graph is too "
            "long and thin, or nearly disconnected. Give it more neighbours per node."
        ) from error
