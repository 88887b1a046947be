"""How a command reports what went wrong: in one line, unless it is a fault in sslax."""

import io
import logging
import os
import sys
import traceback
import warnings
from typing import Any

from sslax.errors import DivergenceError, InputError


def tidy_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may not fit the encoding.
    warnings.formatwarning = lambda message, *_, **__: f"sslax: warning: {message}\n"  # type: ignore[assignment]
    # Orbax logs a failed save several times over, and then raises it.
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: f"{os.sep}orbax{os.sep}" not in record.pathname)
    logging.basicConfig(handlers=[handler])
    sys.unraisablehook = _ignore_late_reads


def _ignore_late_reads(unraisable: Any) -> None:
    """When one read of a damaged checkpoint fails, the others end with no one waiting."""
    if str(unraisable.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(unraisable)


def fail(error: BaseException) -> int:
    """Prints the error, and returns the exit status."""
    import jax

    joined, text = jax.distributed.is_initialized(), str(error).partition("\n")[0]
    status = 2 if isinstance(error, InputError) else 1
    if isinstance(error, KeyboardInterrupt):
        message, status = "sslax: interrupted", 130
    elif isinstance(error, InputError | DivergenceError | OSError):
        message = f"sslax: error: {error}"
    elif isinstance(error, MemoryError):
        message = f"sslax: error: out of memory: {text}"
    elif "RESOURCE_EXHAUSTED" in text or "Out of memory allocating" in text:
        message = f"sslax: error: out of memory; use a smaller batch, model or input ({text})"
    elif joined and "gloo" in text.lower():
        message = f"sslax: error: another process has ended; the same command resumes ({text})"
    elif joined:
        message = traceback.format_exc()
    else:
        raise error
    print(message, file=sys.stderr, flush=True)
    if joined:
        # JAX's own exit would wait for the others, which are waiting for this one.
        os._exit(status)
    return status
