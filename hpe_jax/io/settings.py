"""Checked settings: frozen dataclasses whose fields carry their limits."""

import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=1)]
Whole = Annotated[int, Meta(ge=0, lt=2**31)]
Positive = Annotated[float, Meta(gt=0, le=1e38)]
Amount = Annotated[float, Meta(ge=0, le=1e38)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]

T = TypeVar("T")


def convert(values: Any, kind: type[T], source: object) -> T:
    """Plain values as a `kind`; `source` is where they came from, for the error message."""
    try:
        return msgspec.convert(msgspec.to_builtins(values, enc_hook=_plain), kind)
    except msgspec.ValidationError as error:
        reason = re.sub(r"(.*) - at `\$\.(.*)`", r"\2: \1", str(error))
        raise ValueError(f"{source}: {reason}") from None


def changed(settings: Any, changes: dict[str, Any], source: object) -> Any:
    """Like `dataclasses.replace`, with every type and limit checked."""
    return convert(asdict(settings) | changes, type(settings), source)


def _plain(value: Any) -> Any:
    """Paths and NumPy values are as good as strings and numbers."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path}: not a JSON object ({error})") from None


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """A JSON file of ours, whose `format_version` is one that this release knows."""
    stored = read_json(path)
    version = stored.pop("format_version", None)
    if not isinstance(version, int):
        raise ValueError(f"{path}: has no format_version, so hpe-jax did not write it")
    if version > newest:
        raise ValueError(f"{path}: format {version} needs a newer hpe-jax; this one reads {newest}")
    return stored
