"""`hpe import`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from hpe_jax.cli.parse import parse
from hpe_jax.weights import save_model
from hpe_jax.weights.authors import import_checkpoint


@dataclass(frozen=True)
class Flags:
    """Turn a checkpoint of 6DRepNet (RepVGG) or 6DRepNet360 (ResNet-50) into a model folder."""

    checkpoint: tyro.conf.Positional[Path]
    """The .pth file. Only its weights are loaded; no code in it runs."""
    out: Path
    """The model folder to write, new or empty."""


def main(arguments: Sequence[str]) -> int:
    flags = parse(Flags, "import", arguments)
    if flags.out.exists() and not (flags.out.is_dir() and not any(flags.out.iterdir())):
        raise FileExistsError(f"{flags.out}: exists already; give a new or empty folder")
    save_model(import_checkpoint(flags.checkpoint), flags.out)
    print(flags.out)
    return 0
