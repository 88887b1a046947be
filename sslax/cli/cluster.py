"""The arguments that join several processes into one run."""

import argparse
import os
import re
import socket
from typing import Any

from sslax.errors import InputError

BIND = "JAX_COORDINATOR_BIND_ADDRESS"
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
    if (options := _options(args)) is None:
        return
    import jax

    from sslax.training import hosts

    jax.config.update("jax_enable_preemption_service", False)  # It would take over SIGTERM.
    try:
        jax.distributed.initialize(**options, heartbeat_timeout_seconds=HEARTBEAT_SECONDS)
    except ValueError as error:
        raise InputError(f"found no cluster ({error}); use --coordinator") from error
    if jax.default_backend() == "gpu":
        # Only process 0 fills the cache. GPUs share out the tuning of kernels, so the others
        # would wait for the share of a process that compiles nothing.
        jax.config.update("jax_enable_compilation_cache", False)
    # The first collective allows little time to connect, and hosts load data at their own pace.
    hosts.on_any(False)


def _options(args: argparse.Namespace) -> dict[str, Any] | None:
    address, count, number = given = args.coordinator, args.num_processes, args.process_id
    if count == 1 and not number:
        return None
    if given != (None, None, None):
        if None in given or not 0 <= number < count:
            raise InputError(
                "give --coordinator ADDRESS:PORT, --num-processes N and --process-id together, "
                "with an id from 0 to N - 1"
            )
        if not re.fullmatch(r".+:\d{1,5}", address):
            raise InputError(f"--coordinator must be like 10.0.0.1:1234, not {address!r}")
        # Left to itself, JAX listens on every interface.
        listening = os.environ.get(BIND, address)
        if number == 0:
            _check_can_listen(listening)
        return {
            "coordinator_address": address,
            "coordinator_bind_address": listening,
            "num_processes": count,
            "process_id": number,
            "cluster_detection_method": "deactivate",
        }
    if (tasks := os.environ.get("SLURM_STEP_NUM_TASKS", "1")) != "1":
        # JAX gives a task the one GPU of its number on the node, unless told to leave it all.
        own = tasks == os.environ.get("SLURM_STEP_NUM_NODES") or "SLURM_GPUS_PER_TASK" in os.environ
        return {"cluster_detection_method": "slurm", "local_device_ids": [] if own else None}
    return {} if args.distributed else None


def _check_can_listen(address: str) -> None:
    host, _, port = address.rpartition(":")
    remedy = f"give --coordinator an IP address of this host and a free port, or set {BIND}"
    try:
        family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
        socket.create_server(place, family=family).close()
    except OSError as error:
        raise InputError(f"cannot listen on {address} ({error.strerror}); {remedy}") from error
    if place[0] == "127.0.1.1" != host:  # What Debian resolves a host's own name to.
        raise InputError(f"{host} means 127.0.1.1 here, which no other host can reach; {remedy}")
