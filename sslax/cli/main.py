"""The entry point. Each command imports what it needs when it runs, so that help is instant."""

import argparse
import importlib
import io
import os
import sys
import traceback
import warnings
from collections.abc import Sequence

import sslax
from sslax.errors import DivergenceError, InputError, Interrupted
from sslax.files import cache_dir

NAMES = "train compare label predict export encode score sample segment translate edit bench"
COMMANDS = {name: importlib.import_module(f"sslax.cli.{name}") for name in NAMES.split()}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    parser = argparse.ArgumentParser(prog="sslax", description="Learning from few labels, in JAX.")
    parser.add_argument("--version", action="version", version=f"sslax {sslax.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        about = command.__doc__
        command.declare(
            commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        )
    args, rest = parser.parse_known_args(argv)
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # Users' names may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"sslax: warning: {message}\n"  # type: ignore[assignment]
    try:
        _cache_compilation()
        COMMANDS[args.command].run(args, rest)
    except Exception as error:
        return _fail(error)
    except KeyboardInterrupt as stop:
        print(f"sslax: {str(stop) or 'interrupted'}", file=sys.stderr)
        return 128 + (stop.signal_number if isinstance(stop, Interrupted) else 2)
    return 0


def _fail(error: Exception) -> int:
    """Reports a failure: in one line, unless it is a fault in sslax."""
    import jax

    joined, text = jax.distributed.is_initialized(), str(error).partition("\n")[0]
    if isinstance(error, InputError | DivergenceError | OSError):
        message = f"sslax: error: {error}"
    elif isinstance(error, MemoryError):
        message = f"sslax: error: out of memory: {text}"
    elif text.startswith("RESOURCE_EXHAUSTED") or "Out of memory allocating" in text:
        message = f"sslax: error: out of memory; use a smaller batch, model or input ({text})"
    elif joined and "Gloo" in text:
        message = f"sslax: error: another process has ended; the same command resumes ({text})"
    elif joined:
        message = traceback.format_exc()
    else:
        raise error
    print(message, file=sys.stderr, flush=True)
    status = 2 if isinstance(error, InputError) else 1
    if joined:
        os._exit(
            status
        )  # JAX's own exit would wait for the others, which are waiting for this one.
    return status


def _cache_compilation() -> None:
    import jax

    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
