"""Measures EM beside scikit-learn's, from the same start and for the same number of iterations.

Usage: python benchmarks/mixture.py [--rows N] [--covariance full tied diagonal]

The rows come from overlapping Gaussians. scikit-learn's time is the better of its float32 and
float64 runs. SciPy's density scores both results, in float64.
"""

import argparse
import time
import warnings
from functools import partial

import jax
import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.cluster import kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from sslax.solvers.mixture import gaussian_mixture


def sample(rows: int, features: int, components: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    parts = [
        rng.normal(size=(rows // components, features))
        @ (np.eye(features) + rng.normal(size=(features, features)) / (3 * features**0.5))
        + rng.normal(size=features) / 2
        for _ in range(components)
    ]
    return rng.permutation(np.concatenate(parts)).astype(np.float32)


def log_likelihood(
    x: np.ndarray, weights: np.ndarray, means: np.ndarray, covs: np.ndarray
) -> float:
    """Takes one covariance, a matrix or a diagonal, per component or for them all."""
    covs = np.broadcast_to(covs, (len(means), *covs.shape[1:])).astype(np.float64)
    densities = [multivariate_normal.logpdf(x, *pair) for pair in zip(means, covs, strict=True)]
    return float(np.mean(logsumexp(densities, axis=0, b=weights[:, None])))


def compare(x: np.ndarray, means: np.ndarray, covariance: str, iterations: int) -> None:
    solve = partial(gaussian_mixture, covariance=covariance, tolerance=-1.0)
    compiled, seconds = jax.jit(solve), []
    for _ in range(2):
        start = time.perf_counter()
        ours = jax.device_get(compiled(x, means, max_iterations=iterations).value)
        seconds.append(time.perf_counter() - start)

    # sslax starts from components so narrow that each takes its nearest rows; so does the peer.
    components, features = means.shape
    precisions = {
        "full": np.tile(np.eye(features), (components, 1, 1)),
        "tied": np.eye(features),
        "diagonal": np.ones(means.shape),
    }[covariance] / (1e-4 * x.var(axis=0).mean())
    peer = GaussianMixture(
        components,
        covariance_type=covariance[:4],
        tol=0,
        max_iter=iterations,
        init_params="random_from_data",
        weights_init=np.full(components, 1 / components),
        means_init=means,
        precisions_init=precisions.astype(np.float32),
    )
    peer_seconds = np.inf
    for rows in (x, x.astype(np.float64)):
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            peer.fit(rows)
        peer_seconds = min(peer_seconds, time.perf_counter() - start)
    peer_covariances = peer.covariances_[None] if covariance == "tied" else peer.covariances_
    print(
        f"{covariance:10} {log_likelihood(x, *ours[:3]):10.4f} "
        f"{log_likelihood(x, peer.weights_, peer.means_, peer_covariances):12.4f} "
        f"{seconds[0]:12.2f} {seconds[1]:11.2f} {peer_seconds:15.2f}"
    )


def main() -> None:
    kinds = ("full", "tied", "diagonal")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=50)
    parser.add_argument("--components", type=int, default=10)
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--covariance", nargs="+", choices=kinds, default=kinds)
    args = parser.parse_args()
    x = sample(args.rows, args.features, args.components)
    means, _ = kmeans_plusplus(x, args.components, random_state=0)
    print("           mean log-likelihood")
    print("covariance      sslax scikit-learn  first fit s  compiled s  scikit-learn s")
    for covariance in args.covariance:
        compare(x, means, covariance, args.iterations)


if __name__ == "__main__":
    main()
