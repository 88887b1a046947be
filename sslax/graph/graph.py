"""An undirected, weighted graph as a pytree."""

import dataclasses
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding
from jaxtyping import Array, Float, Int
from scipy import sparse

from sslax.graph.features import bucket, pad_rows

ROW_WIDTH = 8


def namespace(*arrays: Any) -> ModuleType:
    """NumPy, which compiles nothing, unless one of the arrays is being traced."""
    return jnp if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arrays)) else np


class Rows(NamedTuple):
    """Each node's edges in rows of equal width. A hub takes many rows, so memory is O(edges).

    Attributes:
        owners: The node that each row belongs to, in ascending order.
        neighbors: The other end of each edge. A spare slot points back at the owner.
        edges: Each slot's position in `Graph.edges`.
    """

    owners: Int[Array, " rows"]
    neighbors: Int[Array, "width rows"]
    edges: Int[Array, "width rows"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """An undirected graph. Build one with `from_edges`, `from_scipy` or `knn_graph`.

    Attributes:
        edges: Pairs of nodes. Each pair stands for both directions; parallel edges add up.
        weights: One non-negative weight per edge.
        rows: The edges, laid out for fast products.
        num_nodes: Static under `jit`.
    """

    edges: Int[Array, "edges 2"]
    weights: Float[Array, " edges"]
    rows: Rows = dataclasses.field(repr=False)
    num_nodes: int = dataclasses.field(metadata={"static": True})

    @classmethod
    def from_edges(cls, edges: Any, num_nodes: int, weights: Any = None) -> "Graph":
        """Builds a graph from (E, 2) node indices and E weights, which default to 1.

        An edge listed several times, in either direction, counts once, with the mean of its
        weights. Self-loops get weight 0. Edges and weights may be traced.

        Example:
            >>> Graph.from_edges([[0, 1], [1, 0], [1, 2]], 3).to_scipy().toarray().tolist()
            [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
        """
        xp = namespace(edges)
        edges = _checked_edges(xp.asarray(edges), num_nodes)
        weights = _checked_weights(np.ones(len(edges)) if weights is None else weights, len(edges))
        low, high = edges.min(1), edges.max(1)
        order = xp.lexsort((high, low))
        is_new = (low[order] != xp.roll(low[order], 1)) | (high[order] != xp.roll(high[order], 1))
        pair = xp.cumsum(is_new)
        copies = xp.searchsorted(pair, pair, side="right") - xp.searchsorted(pair, pair)
        share = (low != high) / copies[xp.argsort(order)]
        return cls.pack(edges, weights * share.astype(weights.dtype), num_nodes)

    @classmethod
    def from_scipy(cls, matrix: Any) -> "Graph":
        """Builds a graph from a square matrix W, as (W + Wᵀ) / 2 without the diagonal."""
        matrix = sparse.csr_array(matrix, dtype=np.float64)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"An adjacency matrix must be square; got shape {matrix.shape}.")
        _checked_weights(matrix.data, matrix.nnz)
        upper = sparse.triu(matrix + matrix.T, 1)
        return cls.pack(np.stack(upper.coords, 1), upper.data / 2, matrix.shape[0])

    @classmethod
    def pack(cls, edges: Any, weights: Any, num_nodes: int) -> "Graph":
        """Builds a graph from edges and weights taken as they are, unchecked."""
        if len(edges) == 0:  # A gather needs something to read.
            edges, weights = np.zeros((1, 2), np.int32), np.zeros(1, weights.dtype)
        edges = edges.astype(np.int32)
        return jax.device_put(cls(edges, weights, _lay_out(edges, num_nodes), int(num_nodes)))

    def with_weights(self, weights: Any) -> "Graph":
        """Returns the same edges with other weights. Differentiate through this."""
        return dataclasses.replace(self, weights=_checked_weights(weights, len(self.edges)))

    def to_scipy(self) -> sparse.csr_array:
        """Returns the symmetric weight matrix in float64. It stores no zeros."""
        ends = tuple(np.asarray(self.edges).T)
        half = sparse.csr_array((np.asarray(self.weights, np.float64), ends), [self.num_nodes] * 2)
        return half + half.T

    def padded(self) -> "Graph":
        """Appends isolated nodes and empty edges, so similar graphs share a compiled program."""
        edges, weights, rows = jax.device_get((self.edges, self.weights, self.rows))
        nodes, num_edges, num_rows = map(bucket, (self.num_nodes, len(edges), len(rows.owners)))
        if nodes <= 4096:  # Here a compilation costs more than any amount of padding.
            num_edges = nodes * bucket(-(-len(edges) // nodes), smallest=16)
            num_rows = _most_rows(nodes, num_edges)
        rows = _padded_rows(rows, num_rows, nodes)
        return Graph(pad_rows(edges, num_edges), pad_rows(weights, num_edges), rows, nodes)

    def sharded(self, devices: Sequence[jax.Device] | None = None) -> "Graph":
        """Shares the nodes' edges out among devices, by default all of this host's.

        In a solve, each device then multiplies by its own part of the Laplacian, and one
        all-reduce of (nodes, classes) numbers joins the parts. Call this outside `jit`.
        """
        chosen: Any = jax.local_devices() if devices is None else devices
        mesh = Mesh(np.ravel(chosen), ("rows",), axis_types=(AxisType.Auto,))
        whole, first, second = (
            NamedSharding(mesh, jax.P(*axes)) for axes in [(), ("rows",), (None, "rows")]
        )
        count = -(-len(self.rows.owners) // mesh.size) * mesh.size
        rows = _padded_rows(jax.device_get(self.rows), count, self.num_nodes)
        edges, weights = jax.device_put((self.edges, self.weights), whole)
        rows = Rows(jax.device_put(rows.owners, first), *jax.device_put(rows[1:], second))
        return Graph(edges, weights, rows, self.num_nodes)


def _padded_rows(rows: Any, count: int, num_nodes: int) -> Rows:
    """The new rows belong to the last node, and all their slots are spare."""
    return Rows(
        pad_rows(rows.owners, count, num_nodes - 1),
        pad_rows(rows.neighbors.T, count, num_nodes - 1).T,
        pad_rows(rows.edges.T, count).T,
    )


def _most_rows(num_nodes: int, num_edges: int) -> int:
    return num_nodes + 2 * num_edges // ROW_WIDTH


def _lay_out(edges: Any, num_nodes: int) -> Rows:
    xp = namespace(edges)
    sources, targets = edges.T.ravel(), edges.T[::-1].ravel()
    order = xp.argsort(sources).astype(np.int32)
    starts = xp.searchsorted(sources[order], xp.arange(num_nodes + 1, dtype=np.int32))
    row_counts = -(-xp.diff(starts) // ROW_WIDTH)
    row_ends = xp.cumsum(row_counts)
    rows = xp.arange(row_ends[-1] if xp is np else _most_rows(num_nodes, len(edges)))
    owners = xp.minimum(xp.searchsorted(row_ends, rows, side="right"), num_nodes - 1)
    first = starts[owners] + ROW_WIDTH * (rows - (row_ends - row_counts)[owners])
    slots = first.astype(np.int32)[None] + xp.arange(ROW_WIDTH, dtype=np.int32)[:, None]
    chosen = xp.take(order, slots, mode="clip")
    owners = owners.astype(np.int32)
    neighbors = xp.where(slots < starts[owners + 1][None], targets[chosen], owners[None])
    return Rows(owners, neighbors, chosen % len(edges))


def _checked_edges(edges: Any, num_nodes: int) -> Any:
    if num_nodes < 1:
        raise ValueError(f"num_nodes must be at least 1; got {num_nodes}.")
    if edges.size == 0:
        return np.zeros((0, 2), np.int32)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise ValueError(
            f"edges must be integers of shape (E, 2); got {edges.dtype} of shape {edges.shape}. "
            "Transpose a (2, E) array, and pass a weight matrix to Graph.from_scipy."
        )
    if namespace(edges) is np and not 0 <= edges.min() <= edges.max() < num_nodes:
        raise ValueError(
            f"edges name nodes from {edges.min()} to {edges.max()}, but a graph of {num_nodes} "
            f"nodes has 0 to {num_nodes - 1}. Number the nodes from 0, or raise num_nodes."
        )
    return edges


def _checked_weights(weights: Any, num_edges: int) -> Any:
    xp = namespace(weights)
    weights = xp.asarray(weights)
    if weights.shape != (num_edges,):
        raise ValueError(f"{num_edges} edges need {num_edges} weights; got shape {weights.shape}.")
    if xp is np and weights.any():
        if not np.isfinite(weights).all():
            raise ValueError("Some edge weights are NaN or infinite. Drop those edges.")
        if weights.min() < 0:
            raise ValueError(
                f"{(weights < 0).sum()} edge weights are negative, down to {weights.min():g}. "
                "Weights are similarities: clip them at 0, or use exp(-distance²)."
            )
        if not 1e-30 < float(weights.max()) < 1e30:
            raise ValueError(
                f"The largest edge weight is {weights.max():g}, too near the limits of float32. "
                "Divide the weights by it."
            )
    return weights if weights.dtype == np.float64 else weights.astype(np.float32)
