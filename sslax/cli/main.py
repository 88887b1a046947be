"""The entry point. Each command imports what it needs when it runs, so that help is instant."""

import argparse
import gc
import importlib
import sys
from collections.abc import Sequence

import sslax
from sslax.cli.failures import fail, tidy_output
from sslax.errors import Interrupted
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
    tidy_output()
    try:
        _start_quickly()
        COMMANDS[args.command].run(args, rest)
    except Interrupted as stop:
        print(f"sslax: {stop}", file=sys.stderr)
        return 128 + stop.signal_number
    except (Exception, KeyboardInterrupt) as error:
        return fail(error)
    return 0


def _start_quickly() -> None:
    # Imports and tracing make millions of objects, and the collector finds little among them.
    gc.set_threshold(200_000)
    import jax

    jax.config.update("jax_traceback_in_locations_limit", 0)  # Lowering spends long on these.
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
