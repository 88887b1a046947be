"""Error of the graph classifiers, at their defaults, on the SSL book's splits and on Cora.

    python benchmarks/graph_accuracy.py DATA_DIR

DATA_DIR holds sslbook_{usps,digit1,text,g241c}.npz and cora.npz.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from sslax.estimators import graph as estimators
from sslax.graph.graph import Graph
from sslax.graph.harmonic import harmonic

METHODS = ["Harmonic", "Poisson", "LabelSpreading", "MinCut", "Spectral"]
BOOK = ["usps", "digit1", "text", "g241c"]


def keep_labels(y: np.ndarray, rows: np.ndarray) -> np.ndarray:
    labels = np.full(len(y), -1)
    labels[rows] = y[rows]
    return labels


def book_error(path: Path, method: str, num_labels: int) -> float:
    """The mean error on the unlabeled rows of the 12 official splits."""
    data = np.load(path)
    if "x" in data:
        x = data["x"]
    else:
        x = sparse.csr_array((data["x_data"], data["x_indices"], data["x_indptr"]), data["x_shape"])
    y, errors = (data["y"] > 0).astype(int), []
    for rows in data[f"labeled_{num_labels}"]:
        labels = keep_labels(y, rows)
        model = getattr(estimators, f"{method}Classifier")().fit(x, labels)
        errors.append((model.transduction_ != y)[labels < 0].mean())
    return float(np.mean(errors))


def report_cora(path: Path, methods: list[str]) -> None:
    data = np.load(path)
    y, edges, test = data["y"].astype(int), data["edges"], data["test"]
    labels, num_classes = keep_labels(y, data["train"]), y.max() + 1
    graph = Graph.from_edges(edges, len(y))
    solution = harmonic(graph, labels, num_classes)

    adjacency = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (len(y), len(y)))
    adjacency = ((adjacency + adjacency.T) > 0).astype(float)
    _, components = csgraph.connected_components(adjacency)
    known = labels >= 0
    free = np.isin(components, components[known]) & ~known
    laplacian = sparse.csr_array(csgraph.laplacian(adjacency))[free]
    direct = spsolve(laplacian[:, free], -laplacian[:, known] @ np.eye(num_classes)[y[known]])
    gap = np.abs(np.asarray(solution.value)[free] - direct).max()
    accuracy = (np.asarray(solution.value).argmax(1) == y)[test].mean()
    print(f"\nCora: harmonic is within {gap:.1e} of the direct solve; accuracy {accuracy:.1%}")
    print("\n| Cora, accuracy % | edges only | features for unreachable nodes |\n|---|---|---|")
    for method in methods:
        model = getattr(estimators, f"{method}Classifier")()
        scores = [(model.fit(x, labels, graph).transduction_ == y)[test] for x in (None, data["x"])]
        print(f"| {method} | {100 * scores[0].mean():.1f} | {100 * scores[1].mean():.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--labels", type=int, choices=[10, 100], default=100)
    args = parser.parse_args()
    print(f"| Error %, {args.labels} labels | {' | '.join(BOOK)} |\n{'|---' * (len(BOOK) + 1)}|")
    for method in args.methods:
        errors = [book_error(args.data / f"sslbook_{s}.npz", method, args.labels) for s in BOOK]
        print(f"| {method} | {' | '.join(f'{100 * error:.2f}' for error in errors)} |", flush=True)
    report_cora(args.data / "cora.npz", args.methods)


if __name__ == "__main__":
    main()
