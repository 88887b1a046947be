"""A setting for a process that does nothing but train."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Lets each step on a CPU reuse the last one's scratch memory. Call it before computing.

    glibc hands a large block back to the system as soon as it is freed, and every page of it then
    faults in again at the next step.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    import jax

    # glibc can keep large blocks for the main thread alone, so the steps must run there.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
