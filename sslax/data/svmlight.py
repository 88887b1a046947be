"""Sparse rows in SVMlight's format, where the label 0 marks an unlabeled row."""

import zlib
from pathlib import Path

import numpy as np
from scipy import sparse

from sslax.data.dataset import UNLABELED
from sslax.data.limits import check_size
from sslax.errors import InputError

SVMLIGHT_SUFFIXES = (".svmlight", ".svm", ".libsvm", ".dat")


def read_svmlight(path: Path) -> tuple[sparse.csr_array, np.ndarray, tuple[str, ...]]:
    """Returns the features that occur, class indices or -1, and class names."""
    from sklearn.datasets import load_svmlight_file

    check_size(str(path), path.stat().st_size, "split the file")
    try:
        x, y = load_svmlight_file(path, zero_based=True)
    except (ValueError, OverflowError, EOFError, OSError, zlib.error) as error:
        raise InputError(
            f"{path} is not in SVMlight's format, `label index:value ...` ({str(error)[:100]})"
        ) from error
    if not x.nnz or not np.isfinite(x.data).all() or not np.isfinite(y).all():
        raise InputError(f"{path} has no features, or holds NaN or infinity; give finite numbers")
    # Hashed indices may run into the billions, and a model keeps a weight for each.
    used, indices = np.unique(x.indices, return_inverse=True)
    positions = indices.astype(np.int32), x.indptr.astype(np.int32)  # As a forest needs them.
    x = sparse.csr_array((x.data, *positions), (len(y), len(used)))
    classes = np.unique(y[y != 0])
    labels = np.where(y != 0, np.searchsorted(classes, y), UNLABELED)
    return x, labels, tuple(f"{label:.15g}" for label in classes)
