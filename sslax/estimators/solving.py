"""Carries an estimator's data to a compiled solver, and the solution back."""

import warnings
from typing import Any

import jax
import numpy as np
from jax.experimental.sparse import BCOO
from sklearn.exceptions import ConvergenceWarning

from sslax.estimators.inputs import Features, Scaling, bucket, pad_rows
from sslax.solvers.features import Matrix
from sslax.solvers.solution import Solution, Value


def unit_scaling(x: Features) -> Scaling:
    """Finds the scaling under which rows lie at a mean square distance of 1 from their mean.

    One penalty then suits features of any scale and number.
    """
    offset, scale = Scaling.fit(x)
    return Scaling(offset, scale * x.shape[1] ** 0.5)


def to_device(x: Features) -> Matrix:
    """Pads float32 features with zero rows to a bucketed shape, and moves them to the device."""
    rows = bucket(x.shape[0])
    if isinstance(x, np.ndarray):
        return jax.device_put(pad_rows(x, rows))
    entries, size = x.tocoo(), bucket(x.nnz, smallest=4096)
    indices = np.stack(entries.coords, axis=1).astype(np.int32)
    arrays = jax.device_put((pad_rows(entries.data, size), pad_rows(indices, size)))
    return BCOO(arrays, shape=(rows, x.shape[1]))


def padded(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pads labels with -1 to match `to_device`, and returns them with the mask of real rows."""
    rows = bucket(len(labels))
    return pad_rows(labels, rows, -1), np.arange(rows) < len(labels)


def accept(estimator: Any, solution: Solution[Value]) -> Value:
    """Returns a solution's value on the host. Sets `n_iter_`, and warns if it fell short."""
    value, converged, iterations, residual = jax.device_get(solution)
    estimator.n_iter_ = int(np.max(iterations))
    if not np.all(converged):
        warnings.warn(
            f"{type(estimator).__name__} had not converged after {estimator.n_iter_} iterations "
            f"(residual {np.max(residual):.2g}). Raise max_iter, or standardise the features if "
            "their scales differ widely.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return value
