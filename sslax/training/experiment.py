"""A whole run: its folder, its training, its labels-only baseline and its summary."""

import hashlib
import re
import socket
import statistics
from pathlib import Path

import jax
import msgspec
import numpy as np

from sslax.data.dataset import Dataset
from sslax.data.description import Description, describe
from sslax.data.split import Split, draw_split, require_held_out
from sslax.errors import InputError
from sslax.methods.supervised import Supervised
from sslax.training import hosts, loop
from sslax.training.assembly import (
    NOTHING,
    Own,
    build_method,
    build_program,
    describe_devices,
    precision,
)
from sslax.training.config import Config, LoopConfig
from sslax.training.folder import (
    Summary,
    begin_summary,
    claim,
    read_json,
    saved_steps,
    settings_of,
    write_json,
)
from sslax.training.program import Program
from sslax.training.trained import Trained

COMPARED = ("validation_error", "test_error")


def run(
    config: Config,
    dataset: Dataset,
    folder: Path | None,
    baseline: bool = False,
    own: Own = NOTHING,
    report: bool = True,
) -> Trained:
    """Trains, resumes or recalls a run.

    Args:
        config: The settings. A folder that holds a run with other settings is refused.
        dataset: What `config.data` names.
        folder: Where the run is kept. With None, nothing is written.
        baseline: Whether also to train the same network on the same labels alone, in the
            subfolder `baseline`.
        own: The user's own networks and optimiser.
        report: Whether to leave pictures and a report in the folder.
    """
    # Whatever cannot work is refused here, before the folder is claimed.
    split = draw_split(dataset, config.data, config.seed)
    method = build_method(config, dataset, split, own)
    if baseline:
        if "predict" not in method.outputs:
            raise InputError(
                f"--baseline compares classifiers, and {config.method.name} is not one"
            )
        require_held_out(dataset, split)
        build_method(labels_only(config), dataset, split, own)
    data = describe(dataset)
    if own != NOTHING:
        step = _hash_of_steps(config, dataset, split, own, data)
        data = msgspec.structs.replace(data, own_networks=tuple(own.modules), own_step=step)
    _check_hosts(config, data, folder, baseline)
    folder = folder if hosts.leading() else None

    def train(config: Config, split: Split, folder: Path | None) -> Trained:
        summary = hosts.from_leader(folder and read_json(folder / "summary.json")) or {}
        if folder and summary:
            from sslax.training.checkpoints import read_weights  # Importing Orbax takes a second.

            # If the last checkpoint is damaged, the loop makes it again from the one before.
            state = read_weights(folder / "checkpoints")
            if state.step == config.steps and not hosts.several():
                return Trained(config, data, state, summary, own.modules)
        method = build_method(config, dataset, split, own)
        program = build_program(config, dataset, split, None, method, data.scaling)
        outcome = loop.train(config, program, folder)
        if not summary or outcome.resumed_from_step < config.steps:
            summary |= _summarize(config, program, split, outcome)
            if folder:
                (folder / "report.html").unlink(missing_ok=True)
                write_json(folder / "summary.json", summary)
        return Trained(config, data, outcome.state, summary, own.modules)

    with claim(folder, config, data, split) as split:
        split = Split(**hosts.from_leader(split._asdict()))
        trained = train(config, split, folder)
        if baseline:
            subfolder = folder and folder / "baseline"
            with claim(subfolder, labels_only(config), data, split):
                scores = train(labels_only(config), split, subfolder).summary
            _compare(trained, scores, folder)
        if report and folder and not (folder / "report.html").exists():
            from sslax.training.conclusion import conclude  # Importing Matplotlib takes a second.

            conclude(folder, trained, dataset, split)
    return trained


def labels_only(config: Config) -> Config:
    """The same network, augmentation and optimiser, without the unlabeled rows."""
    return msgspec.structs.replace(config, method=Supervised(config.method.batch_size))


def _check_hosts(config: Config, data: Description, folder: Path | None, baseline: bool) -> None:
    asked = settings_of(config) | {"loop": config.loop, "--baseline": baseline}
    asked |= {"the data's hash": data.fingerprint, "the model's hash": data.own_step}
    hosts.require_same({key: repr(value) for key, value in asked.items()})
    begun = bool(folder and saved_steps(folder / "checkpoints"))
    leader, leader_has_it = hosts.from_leader([socket.gethostname(), begun])
    if hosts.on_any(begun) and not leader_has_it:
        raise InputError(f"the run in {folder} is not on {leader}, the first host; copy it there")


def _compare(trained: Trained, scores: Summary, folder: Path | None) -> None:
    before = trained.summary
    trained.summary = before | {
        f"baseline_{name}": scores[name] for name in COMPARED if name in scores
    }
    if folder and trained.summary != before:
        (folder / "report.html").unlink(missing_ok=True)
        write_json(folder / "summary.json", trained.summary)


def _summarize(config: Config, program: Program, split: Split, outcome: loop.Outcome) -> Summary:
    history = outcome.record.history
    summary = begin_summary(config.method.name, split) | {
        "steps": config.steps,
        "resumed_from_step": outcome.resumed_from_step,
        "step_ms": 1000 * outcome.record.seconds / config.steps,
        "compile_seconds": program.compile_seconds,
        "device": describe_devices(program.devices),
        "precision": precision(config),
        **{name: value for name, value in history[-1].items() if name not in ("step", "seconds")},
    }
    if "test_iou" in summary:
        summary["iou"] = summary.pop("test_iou")
    if warning := program.method.warning(history[-1]):
        summary["warning"] = warning
    # The paper's figure. In a short run the last 20 evaluations would reach back too far.
    if "test_error" in summary and len(history) >= 100:
        summary["median_test_error"] = statistics.median(row["test_error"] for row in history[-20:])
    return summary


def _hash_of_steps(
    config: Config, dataset: Dataset, split: Split, own: Own, data: Description
) -> str:
    """Tells one user's network or optimiser from another, which no config can."""
    # Traced in one way, whatever the number of devices and their usual precision.
    config = msgspec.structs.replace(config, precision="float32", loop=LoopConfig(stream=True))
    method = build_method(config, dataset, split, own)
    program = build_program(config, dataset, split, jax.local_devices()[:1], method, data.scaling)
    steps = [program.step_jaxpr(stage) for stage in program.method.stages]
    # A module's own weights, and an optimiser's injected settings, are constants of `init`.
    start = jax.make_jaxpr(program.method.init)(jax.random.key(0))
    digest = hashlib.sha256(re.sub("0x[0-9a-f]+", "", str([*steps, start])).encode())
    for constant in start.consts:
        if not jax.dtypes.issubdtype(constant.dtype, jax.dtypes.prng_key):
            digest.update(np.asarray(constant).tobytes())
    return digest.hexdigest()
