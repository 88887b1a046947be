"""CONFIG and the `--SECTION.FIELD VALUE` arguments that change it."""

import argparse
import tomllib
from collections.abc import Sequence
from typing import Any

from sslax.errors import InputError


def declare_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", help="a TOML file, or a shipped config such as mixmatch_digits"
    )
    parser.epilog = (
        "After CONFIG, --KEY VALUE sets any key of the config: --steps N, --seed N, "
        "--data.source NAME|PATH, --data.labels N, --method.temperature 1, --model.widths 512 512. "
        "`sslax train CONFIG --show` lists the keys."
    )


def parse_overrides(words: Sequence[str]) -> dict[str, Any]:
    """Reads `--key value`, `--key=value`, `--key one two` (a list) and `--key` (true).

    Example:
        >>> parse_overrides(["--steps", "5", "--model.widths", "8", "4", "--data.source=a.npz"])
        {'steps': 5, 'model.widths': [8, 4], 'data.source': 'a.npz'}
    """
    texts: dict[str, list[str]] = {}
    values = None
    for word in words:
        if word.startswith("--"):
            key, equals, text = word[2:].partition("=")
            values = texts[key.replace("-", "_")] = [text] if equals else []
        elif values is None:
            raise InputError(f"unexpected argument {word!r}; settings follow CONFIG as --KEY VALUE")
        else:
            values.append(word)
    return {key: _value(key, each) for key, each in texts.items()}


def _value(key: str, texts: list[str]) -> Any:
    # These are text, whatever they look like.
    if key in ("data.source", "data.source_b", "data.captions", "data.label_column"):
        return " ".join(texts)
    if key == "data.positive":
        return texts
    values = [_scalar(text) for text in texts] or [True]
    return values[0] if len(values) == 1 else values


def _scalar(text: str) -> Any:
    for read in (int, float, lambda text: tomllib.loads(f"value = {text.lower()}")["value"]):
        try:
            return read(text)
        except ValueError:
            continue
    return text
