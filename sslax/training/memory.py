"""How much memory a device has, and whether a compiled program fits in it."""

from pathlib import Path

import jax
import psutil

CGROUPS = Path("/sys/fs/cgroup")
REMEDY = "lower method.batch_size, data.image_side or the model's size, or set loop.stream"


def capacity(device: jax.Device) -> int:
    """In bytes. A CPU's is the host's."""
    return (device.memory_stats() or {}).get("bytes_limit") or _host_memory()


def room_for_data(device: jax.Device) -> int:
    """The largest training set to keep on an accelerator. It passes through the host's memory."""
    return min(capacity(device), _host_memory()) // 4


def check_fits(compiled: jax.stages.Compiled, device: jax.Device) -> None:
    """Refuses a program before it runs. On a CPU, the system would kill it without a word."""
    sizes = compiled.memory_analysis()
    if sizes is None:
        return
    needed = sizes.argument_size_in_bytes + sizes.temp_size_in_bytes
    needed += sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    if needed > (present := capacity(device)):
        raise MemoryError(
            f"training needs {needed / 2**30:,.1f} GiB on a device that has "
            f"{present / 2**30:,.1f} GiB; {REMEDY}"
        )


def _host_memory() -> int:
    """The machine's, or less where a container or a scheduler sets a limit."""
    limits = []
    for listing in Path("/proc/self").glob("cgroup"):
        group = Path(listing.read_text().rpartition("::/")[2].strip())
        for each in (group, *group.parents):
            limits += [file.read_text().strip() for file in (CGROUPS / each).glob("memory.max")]
    return min([psutil.virtual_memory().total, *map(int, filter(str.isdecimal, limits))])
