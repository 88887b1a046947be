"""TOML files that extend one another, their overrides, and their checking against a schema."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from sslax.errors import InputError
from sslax.schema import Choice

Table = dict[str, Any]
Schema = TypeVar("Schema", bound=msgspec.Struct)

# Tables whose `name` decides which other keys they take.
CHOICES = ("method", "model", "estimator")


def shipped() -> dict[str, Path]:
    """The configs that come with sslax: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parents[1]
    folder = next(
        path for path in (package / "configs", package.parent / "configs") if path.is_dir()
    )
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_table(name: str | Path, overrides: Mapping[str, Any] | None = None) -> Table:
    """Reads a file or a shipped config, with all that it extends, and applies the overrides."""
    return override(_read(str(name), Path(), ()), overrides or {})


def override(table: Table, overrides: Mapping[str, Any]) -> Table:
    """Changes values by dotted key."""
    # Names go first, because a new name resets its table.
    for key, value in sorted(overrides.items(), key=lambda item: ".name" not in item[0]):
        for part in reversed(key.split(".")):
            value = {part: value}
        table = _merge(table, value)
    return table


def parse(table: Table, schema: type[Schema]) -> Schema:
    """Checks every key and value, and names the first that is wrong."""
    defaults = {field.name: field.default for field in msgspec.structs.fields(schema)}
    for key in CHOICES:
        if isinstance(table.get(key), dict) and isinstance(defaults.get(key), Choice):
            table = table | {key: {"name": defaults[key].name} | table[key]}
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        if lone := re.fullmatch(
            r"Expected `array`, got `(?:int|float|str)` - at `\$\.(\w+)\.(\w+)`", str(error)
        ):
            section, key = lone.groups()  # One value stands for a list of one.
            return parse(table | {section: table[section] | {key: [table[section][key]]}}, schema)
        raise InputError(_explain(str(error), table, schema)) from error


def _read(name: str, folder: Path, children: tuple[Path, ...]) -> Table:
    path = folder / Path(name).expanduser()
    if not path.is_file():
        known = shipped()
        if name.removesuffix(".toml") not in known:
            hint = _suggest(path.stem, list(known))
            raise InputError(f"{name} is neither a file nor a shipped config; {hint}")
        path = known[name.removesuffix(".toml")]
    if path.resolve() in children:
        raise InputError(f"{path} extends itself")
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from error
    if "extends" not in table:
        return table
    parent = _read(str(table.pop("extends")), path.parent, (*children, path.resolve()))
    return _merge(parent, table)


def _merge(base: Table, changes: Table) -> Table:
    merged = base | changes
    for key, new in changes.items():
        old = base.get(key)
        if isinstance(new, dict) and isinstance(old, dict):
            renamed = (
                key in CHOICES and "name" in new and new["name"] != old.get("name", new["name"])
            )
            merged[key] = new if renamed else _merge(old, new)
    return merged


def _explain(message: str, table: Table, schema: type[msgspec.Struct]) -> str:
    problem, _, where = message.removesuffix("`" * (" - at " in message)).partition(" - at `$.")
    value: Any = table
    kind: Any = msgspec.inspect.type_info(schema)
    for part in filter(None, where.partition("[")[0].split(".")):
        options = getattr(kind, "types", [kind])
        if part == "name" and options[0].tag_field:
            hint = _suggest(str(value[part]), [option.tag for option in options])
            return f"unknown {where} {value[part]!r}; {hint}"
        kind = next(field.type for field in _struct(kind, value).fields if field.name == part)
        value = value[part]
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", problem, re.DOTALL):
        hint = _suggest(unknown[1], [field.name for field in _struct(kind, value).fields])
        return f"unknown config key {f'{where}.{unknown[1]}'.lstrip('.')!r}; {hint}"
    if problem.startswith("Invalid enum") and hasattr(kind, "values"):
        problem = _suggest(str(value), list(kind.values))
    found = "" if isinstance(value, dict) else f" = {value!r}"
    return f"invalid {where or 'config'}{found}: {problem[0].lower()}{problem[1:]}".replace("`", "")


def _struct(kind: Any, table: Table) -> Any:
    options = getattr(kind, "types", [kind])
    return next(option for option in options if option.tag in (None, table.get("name")))


def _suggest(word: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(word, known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(known)}"
