"""Command lines as dataclasses."""

import re
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO
from typing import Annotated, Any

import tyro
from rich.text import Text

Sources = Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME:PATH [NAME:PATH ...]")]
Place = Annotated[str, tyro.conf.arg(metavar="PATH")]
"""A path or a URL."""


def parse(
    kind: Any,
    command: str,
    arguments: Sequence[str],
    description: str | None = None,
    *,
    among_others: bool = False,
) -> Any:
    """An instance of `kind`, with nested fields as plain flags. A mistake is a `ValueError`."""
    complaint = StringIO()
    try:
        with redirect_stderr(complaint):
            parsed: Any = tyro.cli(  # type: ignore[call-overload]
                kind,
                prog=f"hpe {command}",
                description=description,
                args=arguments,
                return_unknown_args=among_others,
                config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff),
            )
            return parsed[0] if among_others else parsed
    except SystemExit as stop:
        if not stop.code:
            raise
    raise ValueError(_one_line(complaint.getvalue()))


def flag_names(arguments: Sequence[str]) -> set[str]:
    """The fields that a command line sets, be it to their defaults."""
    flags = (word[2:].partition("=")[0] for word in arguments if word.startswith("--"))
    return {flag.replace("-", "_").removeprefix("no_") for flag in flags}


def _one_line(printed: str) -> str:
    """All the words of a terminal's text, with a semicolon where a line was ruled."""
    text = re.sub(r"(?<!\S)[│|](?!\S)", " ", Text.from_ansi(printed).plain)
    parts = re.split(r"[─-╿]+|(?<!\S)[-+]{2,}(?!\S)", text)
    return "; ".join(" ".join(part.split()).rstrip(".") for part in parts if part.strip())
