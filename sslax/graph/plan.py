"""Decides, on the host, which columns and which k-means cells a neighbour search needs."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from scipy.cluster import hierarchy

from sslax.graph.scan import TILE, shortlist_size

# The shares of true neighbours that each shortcut may lose.
_PROJECTION_LOSS, _CELL_LOSS = 0.0015, 0.004


class Plan(NamedTuple):
    """Where to look.

    Attributes:
        order: The queries, sorted so that those in a tile are near each other.
        visits: For each tile, the members of each cell to visit, most promising first.
    """

    order: Int[np.ndarray, " queries"]
    visits: list[list[np.ndarray]]


def project(
    queries: np.ndarray,
    points: np.ndarray,
    sample: np.ndarray,
    truth: np.ndarray,
    k: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Projects on the fewest principal components that keep the neighbours on the shortlist."""
    most = min(points.shape[1] // 4, 512) // 16 * 16
    if most < 32:
        return None
    rows = points[rng.choice(len(points), min(4096, len(points)), replace=False)]
    rows -= rows.mean(0)
    basis = rows[:most].T
    for _ in range(2):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    spread = rows @ basis
    basis = basis @ np.linalg.eigh(spread.T @ spread)[1][:, ::-1]
    rough = points @ basis
    gaps = rough[truth] - (queries[sample] @ basis)[:, None]
    squares = np.zeros(truth.shape, np.float32)
    for width in range(16, basis.shape[1] + 1, 16):
        squares += np.square(gaps[..., width - 16 : width]).sum(2)
        # One place on the shortlist goes to the query itself.
        lost = squares[:, :k] > np.sort(squares)[:, shortlist_size(k) - 2, None]
        if lost.mean() <= _PROJECTION_LOSS:
            rough = np.ascontiguousarray(rough[:, :width])
            return rough if queries is points else queries @ basis[:, :width], rough
    return None


def plan_visits(
    queries: np.ndarray,
    points: np.ndarray,
    sample: np.ndarray,
    truth: np.ndarray,
    care: int,
    rng: np.random.Generator,
) -> Plan:
    """Chooses enough cells to hold nearly all of `truth`, the neighbours of the sample."""
    centers = _k_means(points, int(3 * np.sqrt(len(points))), rng)
    cell = _assign(points, centers)
    order = np.argsort(cell if queries is points else _assign(queries, centers), kind="stable")
    sizes = np.bincount(cell, minlength=len(centers))
    members = np.split(np.argsort(cell, kind="stable").astype(np.int32), np.cumsum(sizes)[:-1])
    votes = np.stack(
        [
            _vote(queries[order[start : start + TILE]], centers)
            for start in range(0, len(order), TILE)
        ]
    )
    needed = votes[np.argsort(order)[sample, None] // TILE, cell[truth]]
    # The cap serves a few queries that share a tile with many from elsewhere.
    threshold = min(np.quantile(needed, _CELL_LOSS / care, method="lower"), 0.1)
    visits = []
    for vote in votes:
        ranked = np.argsort(-vote)
        enough = np.searchsorted(np.cumsum(sizes[ranked]), 100 * truth.shape[1]) + 1
        visits.append([members[c] for c in ranked[: max((vote >= threshold).sum(), enough)]])
    return Plan(order, visits)


def _vote(queries: np.ndarray, centers: np.ndarray) -> Float[np.ndarray, " cells"]:
    """Each query splits one vote among the cells, in proportion to distance⁻³²."""
    queries, centers = queries - queries[0], centers - queries[0]
    norms = np.square(queries).sum(1, keepdims=True)
    squares = np.abs(queries @ (-2 * centers.T) + np.square(centers).sum(1) + norms)
    nearest = squares.min(1, keepdims=True)
    # A query that sits on a centre would otherwise vote for nothing else.
    blur = np.median(nearest) / 4 + np.float32(1e-30)
    shares = np.maximum((nearest + blur) / (squares + blur), 1e-2)  # Denormals are slow.
    for _ in range(4):
        shares *= shares
    return (1 / shares.sum(1)) @ shares


def _assign(points: np.ndarray, centers: np.ndarray) -> Int[np.ndarray, " points"]:
    halves = np.square(centers).sum(1) / 2
    blocks = np.array_split(points, -(-len(points) // 512))
    return np.concatenate([(block @ centers.T - halves).argmax(1) for block in blocks])


def _k_means(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns centres from a few Lloyd steps on a sample, with nearby centres side by side."""
    rows = points[rng.choice(len(points), min(24 * count, len(points)), replace=False)]
    centers = rows[:count].copy()
    for _ in range(5):
        cell = _assign(rows, centers)
        entries = np.ones(len(rows), np.float32), (cell, np.arange(len(rows)))
        membership = sparse.csr_array(entries, (count, len(rows)))
        sizes = membership.sum(1)[:, None]
        np.divide(membership @ rows, sizes, out=centers, where=sizes > 0)
    return centers[hierarchy.leaves_list(hierarchy.linkage(centers, "ward"))]
