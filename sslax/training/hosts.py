"""Agreement among the processes of a run on several hosts. With one, it all costs nothing.

Every process must make the same calls in the same order. Only the first touches the run folder, so
the hosts need no shared disk.
"""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from sslax.errors import InputError


def several() -> bool:
    return jax.process_count() > 1


def leading() -> bool:
    return jax.process_index() == 0


def on_any(flag: bool) -> bool:
    """Whether the flag is set in any process."""
    return bool(multihost_utils.process_allgather(np.int32(flag)).any()) if several() else flag


def from_leader(value: Any) -> Any:
    """The first process's value, which may hold lists, dicts, numbers, text and NumPy arrays."""
    return _from(0, value) if several() else value


def require_same(values: dict[str, str]) -> None:
    """Raises the same error in every process, if any has values other than the first one's."""
    first = from_leader(values)
    if not on_any(values != first):
        return
    odd = int(multihost_utils.process_allgather(np.int32(values != first)).argmax())
    other = _from(odd, values)
    key = next(key for key in first | other if first.get(key) != other.get(key))
    raise InputError(
        f"{key} is {other.get(key)} on process {odd} and {first.get(key)} on process 0; give each "
        "the same command and data, or --num-processes 1 to run alone"
    )


def _from(process: int, value: Any) -> Any:
    from flax import serialization  # An estimator's run has no other use for Flax.

    sending = jax.process_index() == process
    payload = np.frombuffer(serialization.msgpack_serialize(value if sending else None), np.uint8)
    size = multihost_utils.broadcast_one_to_all(np.uint32(len(payload)), sending)
    payload = payload if sending else np.zeros(int(size), np.uint8)
    payload = multihost_utils.broadcast_one_to_all(payload, sending)
    return serialization.msgpack_restore(np.asarray(payload, np.uint8).tobytes())
