"""The run folder: it belongs to one experiment, and to one process at a time."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import msgspec
import numpy as np

from sslax.data.description import Description
from sslax.data.npz import read_arrays
from sslax.data.split import Split
from sslax.errors import InputError
from sslax.files import replacing
from sslax.training.tables import Table, read_table

FORMAT_VERSION = 1
JOINT_MARKER = "seeds.json"  # In a folder whose checkpoints hold several seeds.
LOCK = ".sslax-lock"
PATH_KEYS = ("data.source", "data.source_b", "data.captions")

Summary = dict[str, Any]


def default_folder(name: str, config: msgspec.Struct) -> Path:
    """A folder under `runs/` that the same settings find again and others do not."""
    settings = settings_of(config) | msgspec.to_builtins(config)["data"]
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return Path("runs", f"{Path(name).stem}-{digest[:8]}")


@contextmanager
def claim(
    folder: Path | None, config: msgspec.Struct, data: Description, split: Split
) -> Iterator[Split]:
    """Locks a folder, starts a run in it or checks that it holds this one, and yields its split.

    Args:
        folder: A new or empty folder, one that holds a run, or None to keep nothing.
        config: The run's settings.
        data: The description of its dataset.
        split: The split to use, unless the folder holds one already.
    """
    if folder is None:
        yield split
        return
    names = {path.name for path in folder.glob("*")}
    ours = LOCK in names or names >= {"data.json", "split.npz", "config.toml"}
    if not ours and any(not name.startswith(".") for name in names):
        raise InputError(f"{folder} holds other files and no run; choose another --out")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise InputError(f"another process is training in {folder}") from error
    try:
        read_json(folder / "data.json")  # It refuses a file that this release did not write.
        # A run that failed before it saved anything does not hold on to its folder.
        if saved_steps(folder / "checkpoints") or (folder / "summary.json").exists():
            _check_same_run(folder, config, data)
        else:
            with replacing(folder / "config.toml") as partial:
                partial.write_bytes(msgspec.toml.encode(config))
            with replacing(folder / "split.npz") as partial:
                np.savez(partial, **split._asdict())
            write_json(folder / "data.json", msgspec.to_builtins(data))
        yield read_split(folder)
    finally:
        lock.release()


def saved_steps(checkpoints: Path) -> list[int]:
    """The steps that have a checkpoint, newest first. Orbax renames each once it is written."""
    names = (path.name for path in checkpoints.glob("*"))
    return sorted((int(name) for name in names if name.isdecimal()), reverse=True)


def write_json(path: Path, contents: Summary) -> None:
    """Writes a file of the run, marked with the format's version."""
    with replacing(path) as partial:
        partial.write_text(
            json.dumps({"format_version": FORMAT_VERSION} | contents, indent=2) + "\n"
        )


def read_json(path: Path) -> Summary | None:
    """Reads what `write_json` wrote, if it has."""
    if not path.exists():
        return None
    try:
        contents = json.loads(path.read_bytes())
        version = contents["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not from a run of sslax") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} is from a newer sslax (format {version}); upgrade to open it")
    return contents


def read_description(folder: Path) -> Description:
    """The description of a run's dataset."""
    if (contents := read_json(folder / "data.json")) is None:
        raise InputError(f"{folder} is not a run folder: it has no data.json")
    return msgspec.convert(contents, Description)


def read_split(folder: Path) -> Split:
    return Split(**read_arrays(folder / "split.npz", Split._fields)[0])


def read_settings(folder: Path) -> Table:
    """A run's config, not yet checked."""
    return read_table(folder / "config.toml")


def begin_summary(method: str, split: Split) -> Summary:
    """What every kind of run reports."""
    return {
        "format_version": FORMAT_VERSION,
        "method": method,
        "labeled": len(split.labeled),
        "unlabeled": len(split.unlabeled),
    }


def _check_same_run(folder: Path, config: msgspec.Struct, data: Description) -> None:
    saved_data = read_description(folder)
    try:
        # Through the schema, so that keys added by a later release take their defaults.
        saved = msgspec.convert(read_settings(folder), type(config))
    except msgspec.ValidationError as error:
        raise InputError(f"{folder} holds another kind of run; choose another --out") from error
    old, new = settings_of(saved), settings_of(config)
    for key in new | old:
        if old.get(key) != (value := new.get(key)):
            raise InputError(
                f"{folder} holds a run with {key} = {old.get(key)!r}, not {value!r}; "
                "choose another --out"
            )
    if saved_data.fingerprint != data.fingerprint:
        raise InputError(f"{folder} holds a run on different data; choose another --out")
    if saved_data.own_step != data.own_step:
        raise InputError(f"{folder} holds a run with another model or optimiser; choose another")


def settings_of(config: msgspec.Struct) -> dict[str, Any]:
    """The values that decide a result, by dotted key. Data counts by contents, not by path."""
    flat = {}
    for key, value in msgspec.to_builtins(config).items():
        if not isinstance(value, Mapping):
            flat[key] = value
        elif key != "loop":
            flat |= {f"{key}.{field}": item for field, item in value.items()}
    return {key: value for key, value in flat.items() if key not in PATH_KEYS}
