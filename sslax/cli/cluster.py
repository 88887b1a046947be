"""The arguments that join several processes into one run."""

import argparse
import os

from sslax.errors import InputError

HEARTBEAT_SECONDS = 30  # After so long without a sign of one process, the others end too.


def declare_cluster(parser: argparse.ArgumentParser) -> None:
    about = "Run the same command on each host. Under Slurm's srun, no argument is needed."
    add = parser.add_argument_group("several hosts", about).add_argument
    add("--distributed", action="store_true", help="find the others on a TPU pod, or under MPI")
    add("--coordinator", metavar="ADDRESS:PORT", help="where process 0 listens")
    add("--num-processes", type=int, metavar="N", help="with --coordinator; or 1, to run alone")
    add("--process-id", type=int, metavar="I", help="with --coordinator: from 0 to N - 1")


def join_cluster(args: argparse.Namespace) -> None:
    """Connects to the other processes, if there are any. It must come before any computation."""
    import jax

    address, count, number = args.coordinator, args.num_processes, args.process_id
    if count == 1 and not number:
        return
    if (address, count, number) != (None, None, None):
        if None in (address, count, number) or not 0 <= number < count:
            raise InputError(
                "give --coordinator ADDRESS:PORT, --num-processes N and --process-id together, "
                "with an id from 0 to N - 1"
            )
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal() and 0 < int(port) < 2**16):
            raise InputError(f"--coordinator must be like 10.0.0.1:1234, not {address!r}")
        detection = "deactivate"
    elif int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        detection = "slurm"
    elif args.distributed:
        detection = None
    else:
        return
    jax.config.update("jax_enable_preemption_service", False)  # It would take over SIGTERM.
    try:
        jax.distributed.initialize(
            address,
            count,
            number,
            cluster_detection_method=detection,
            heartbeat_timeout_seconds=HEARTBEAT_SECONDS,
            # Without this, JAX listens on every interface.
            coordinator_bind_address=os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", address),
        )
    except ValueError as error:
        raise InputError(f"found no cluster ({error}); use --coordinator") from error
