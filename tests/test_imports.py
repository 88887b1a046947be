import subprocess
import sys

import sslax

PROGRAM = """
import sys
import sslax.cli.main
assert not {"jax", "numpy"} & set(sys.modules)

import jax
before = dict(jax.config.values)
for name in sys.argv[1:]:
    getattr(sslax, name)
sslax.sharpen(jax.numpy.ones(2), 0.5)
assert before.items() <= jax.config.values.items()
heavy = {"flax", "orbax", "tensorflow_datasets", "sklearn", "matplotlib"} & set(sys.modules)
assert not heavy, heavy
"""


def test_the_pure_functions_load_nothing_heavy():
    pure = set(sslax.__all__) - {"fit", "load_run", "Trained"}
    subprocess.run([sys.executable, "-c", PROGRAM, *pure], check=True)
