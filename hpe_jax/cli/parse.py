"""Command lines as dataclasses."""

import re
from collections.abc import Sequence
from contextlib import redirect_stderr
from io import StringIO
from itertools import takewhile
from typing import Annotated, Any

import tyro

Sources = Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME:PATH [NAME:PATH ...]")]


def parse(kind: Any, command: str, arguments: Sequence[str], description: str | None = None) -> Any:
    """An instance of `kind`, with nested fields as plain flags. A mistake is a `ValueError`."""
    complaint = StringIO()
    try:
        with redirect_stderr(complaint):
            return tyro.cli(
                kind,
                prog=f"hpe {command}",
                description=description,
                args=arguments,
                config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff),
            )
    except SystemExit as stop:
        if not stop.code:
            raise
    # tyro draws a box: a title, then sections between rules. The first section is the complaint.
    lines = re.sub(r"\x1b\[[0-9;]*m", "", complaint.getvalue()).splitlines()
    first = takewhile(lambda line: "──" not in line, lines[1:])
    words = " ".join(line.strip("│ ") for line in first).split()
    raise ValueError(f"{' '.join(words)} (see hpe {command} --help)")
