"""Settings for every test, docstring and documentation example."""

import os
import tempfile

import jax
import jax.numpy as jnp
import pytest
from hypothesis import settings

# Four devices exercise pmap and sharding. Most of a test's time is compilation, so skip
# the optimisation of machine code.
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = (
    "--xla_force_host_platform_device_count=4 --xla_backend_optimization_level=0"
)
jax.config.update("jax_platforms", "cpu")

_cache = tempfile.TemporaryDirectory(prefix="sslax-tests-")
os.environ["SSLAX_CACHE"] = os.environ["TFDS_DATA_DIR"] = _cache.name

settings.register_profile("quick", max_examples=15, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(jax=jax, jnp=jnp)
