import jax
import numpy as np
import pytest


@pytest.fixture(params=["jit", "vmap", "pmap"])
def transform(request):
    """Wraps a function of arrays so that it runs under one JAX transformation.

    The mapped forms run two copies of the arguments and return the second result.
    """
    if request.param == "jit":
        return jax.jit

    def wrap(function):
        def mapped(*args):
            doubled = jax.tree.map(lambda leaf: jax.numpy.stack([leaf, leaf]), args)
            over = jax.pmap if request.param == "pmap" else lambda f: jax.jit(jax.vmap(f))
            return jax.tree.map(lambda leaf: np.asarray(leaf)[1], over(function)(*doubled))

        return mapped

    return wrap


@pytest.fixture
def rng():
    return np.random.default_rng(0)
