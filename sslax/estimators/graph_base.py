"""What the graph estimators share: the graph, rows out of reach, and new rows."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph
from sklearn.exceptions import ConvergenceWarning

from sslax.estimators.inputs import Features, SemiSupervisedClassifier, encode_labels, pad_rows
from sslax.graph.build import check_weights, neighbor_graph, self_tuned, within_radius
from sslax.graph.devices import for_solve
from sslax.graph.entropy import learn_sigma
from sslax.graph.graph import Graph
from sslax.graph.labels import to_probabilities
from sslax.graph.laplacian import MAX_ITERATIONS, TOLERANCE
from sslax.graph.neighbors import Metric, Space
from sslax.solvers.solution import Solution


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class GraphClassifier(SemiSupervisedClassifier):
    """Builds a graph on the rows and carries the labels across it.

    Args:
        n_neighbors: Neighbours per row, in the graph and when predicting.
        radius: If given, join the rows within this distance instead.
        metric: "euclidean" or "cosine".
        weights: As in `knn_graph`, or "entropy" for Gaussian weights with a learned σ.
        sigma: For Gaussian weights, in the features' units.
        exact: Compare all pairs of rows, even when there are enough for an index to pay.

    Attributes:
        label_distributions_: Class probabilities for every row given to `fit`.
        unreachable_: The rows that no label reaches. They follow the nearest rows that one
            does, or the class frequencies if there are no features.
        graph_: The graph. Identical rows share a node, unless the graph was given.
        nodes_: Each row's node.
        sigma_: The σ given or learned, if any.
    """

    n_neighbors: int = 10
    radius: float | None = None
    metric: Metric = "euclidean"
    weights: Literal["self_tuned", "gaussian", "binary", "entropy"] = "self_tuned"
    sigma: float | None = None
    exact: bool = False

    def _propagate(
        self, labels: Int[np.ndarray, " nodes"], reached: Bool[np.ndarray, " nodes"]
    ) -> Float[np.ndarray, "nodes classes"]:
        """Returns class probabilities for the nodes of `graph_`."""
        raise NotImplementedError

    def fit(self, X: Any, y: ArrayLike, graph: Any = None) -> Self:
        """Labels every row.

        Args:
            X: Dense or sparse features. May be None if `graph` is given.
            y: A class for each row, or -1.
            graph: A graph to use instead of building one, with a node per row: a `Graph`, a
                square weight matrix or an (E, 2) edge list.
        """
        if X is None and graph is not None:
            self.classes_, labels = encode_labels(y)
            self.space_, points = None, None
        else:
            x, labels = self._read_training_set(X, y)
            self.space_, points = Space.fit(x, self.metric)
        self.nodes_, self.sigma_, node_labels = np.arange(len(labels)), self.sigma, labels
        if graph is None:
            points, self.nodes_, node_labels = _merge_duplicates(points, labels)
            self.graph_ = self._build_graph(points, node_labels)
        else:
            self.graph_ = _read_graph(graph, len(labels))
        self.points_ = points

        reached = _reached(self.graph_, node_labels >= 0)
        probs = np.array(self._propagate(node_labels, reached), np.float64)
        one_hot = np.eye(len(self.classes_))
        probs[node_labels >= 0] = one_hot[node_labels[node_labels >= 0]]
        if points is None:
            probs[~reached] = np.bincount(labels[labels >= 0])
        elif not reached.all():
            # These rows lie far from the rest, where no index helps, so bound the work.
            stride = 1 + int(reached.sum()) // max(2048, 10**9 // int((~reached).sum()))
            guides = reached & ((np.cumsum(reached) % stride == 0) | (node_labels >= 0))
            probs[~reached] = self._interpolate(points[guides], probs[guides], points[~reached])
        self.node_distributions_ = to_probabilities(probs)
        self.unreachable_ = ~reached[self.nodes_]
        self.label_distributions_ = self.node_distributions_[self.nodes_]
        self.label_distributions_[labels >= 0] = one_hot[labels[labels >= 0]]
        self._set_transduction(self.label_distributions_, labels)
        return self

    def predict_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """Averages the probabilities of the nearest rows seen in `fit`, or of identical ones."""
        queries = self._read_queries(X)
        if self.space_ is None:
            raise ValueError(
                "This model was fitted on a graph without features, so it cannot place new "
                "rows. Read transduction_, or pass X to fit."
            )
        return self._interpolate(self.points_, self.node_distributions_, self.space_(queries))

    def _build_graph(self, points: Features, labels: np.ndarray) -> Graph:
        assert self.space_ is not None
        weights: Any = "gaussian" if self.weights == "entropy" else self.weights
        check_weights(weights, self.sigma)
        if self.weights == "entropy" and self.sigma is not None:
            raise ValueError("weights='entropy' learns sigma. To set it, use weights='gaussian'.")
        if self.radius is None:
            neighbors = self.space_.search(points, self.n_neighbors, exact=self.exact)
        else:
            neighbors = within_radius(self.space_, points, self.radius, exact=self.exact)
        if self.weights == "entropy":
            self.sigma_ = learn_sigma(neighbors, labels, len(self.classes_))
        return neighbor_graph(neighbors, weights, self.sigma_)

    def _interpolate(self, points: Features, probs: np.ndarray, queries: Features) -> np.ndarray:
        assert self.space_ is not None
        indices, distances = self.space_.search(points, self.n_neighbors, queries, exact=self.exact)
        weights = np.where(distances[:, :1] == 0, distances == 0, self_tuned(distances))
        starts = np.arange(0, indices.size + 1, indices.shape[1])
        mixing = sparse.csr_array(
            (weights.ravel(), indices.ravel(), starts), (len(indices), len(probs))
        )
        return to_probabilities(mixing @ probs)


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class IterativeGraphClassifier(GraphClassifier):
    """A graph classifier that solves a linear system.

    Args:
        tol: The residual to reach.
        max_iter: The most conjugate-gradient steps to take.

    Attributes:
        converged_: Whether the residual fell to `tol`. If not, `fit` warns.
        n_iter_: The steps taken, counted as at least one.
        residual_: The residual reached.
    """

    tol: float = TOLERANCE
    max_iter: int = MAX_ITERATIONS

    def _solve(self, solver: Callable[..., Solution], labels: np.ndarray, *args: float) -> Any:
        if not (self.tol > 0 and self.max_iter >= 1):
            raise ValueError(
                f"tol and max_iter must be positive; got {self.tol} and {self.max_iter}."
            )
        graph = self.graph_.padded()
        if devices := for_solve(len(graph.edges)):
            graph = graph.sharded(devices)
        solution = solver(
            graph,
            pad_rows(labels, graph.num_nodes, -1),
            len(self.classes_),
            *args,
            tol=float(self.tol),
            max_iterations=int(self.max_iter),
        )
        self.converged_, self.residual_ = bool(solution.converged), float(solution.residual)
        self.n_iter_ = max(int(solution.iterations), 1)
        if not self.converged_:
            warnings.warn(
                f"{type(self).__name__} did not converge: after {self.n_iter_} iterations the "
                f"residual is {self.residual_:.1e}, above tol={self.tol:g}. Raise max_iter or "
                "n_neighbors, or sigma for Gaussian weights. In float32, tol cannot go much "
                "below 1e-6.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return np.asarray(solution.value, np.float64)[: len(labels)]


def _merge_duplicates(points: Any, labels: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """Returns the distinct points, each row's index among them, and their majority labels.

    Otherwise more than k copies of a row would have only each other for neighbours.
    """
    salt = np.random.default_rng(0).integers(2**64, size=points.shape[1], dtype=np.uint64) | 1
    if sparse.issparse(points):
        bits = points.data.view(np.uint32).astype(np.uint64)
        hashes = sparse.csr_array((bits, points.indices, points.indptr), points.shape) @ salt
    else:
        hashes = np.einsum("ij,j->i", points.view(np.uint32), salt)
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    if len(first) == len(labels):
        return points, np.arange(len(labels)), labels
    first, nodes = np.unique(first[group], return_inverse=True)
    return points[first], nodes, majority_labels(nodes, labels)


def majority_labels(nodes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each node's commonest label among its rows, or -1."""
    known, shape = labels >= 0, (nodes.max() + 1, labels.max() + 1)
    votes = sparse.csr_array((np.ones(known.sum()), (nodes[known], labels[known])), shape)
    return np.where(votes.sum(1) > 0, votes.argmax(1), -1)


def _read_graph(graph: Any, rows: int) -> Graph:
    if not isinstance(graph, Graph):
        is_matrix = sparse.issparse(graph) or np.shape(graph) == (rows, rows)
        is_matrix = is_matrix or (np.ndim(graph) == 2 and len(graph) == np.shape(graph)[1] > 2)
        graph = Graph.from_scipy(graph) if is_matrix else Graph.from_edges(graph, rows)
    if graph.num_nodes != rows:
        raise ValueError(
            f"The graph has {graph.num_nodes} nodes but y has {rows} labels. Give one label per "
            "node, with -1 for an unlabeled node."
        )
    return graph


def _reached(graph: Graph, labeled: np.ndarray) -> Bool[np.ndarray, " nodes"]:
    """Marks the nodes that labels reach, over edges heavy enough for a float32 solve to feel."""
    matrix = graph.to_scipy()
    heaviest = matrix.max(1).toarray()
    felt = matrix.data > 1e-5 * heaviest[matrix.indices]
    if felt.all():
        _, components = csgraph.connected_components(matrix, connection="strong")
        return np.isin(components, components[labeled])
    matrix.data = np.where(felt, 1.0, np.inf)
    return np.isfinite(csgraph.dijkstra(matrix, indices=np.flatnonzero(labeled), min_only=True))
