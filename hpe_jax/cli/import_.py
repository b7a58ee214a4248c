"""`hpe import`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from hpe_jax.cli.parse import Place, parse
from hpe_jax.io.atomic import check_not_standard_output
from hpe_jax.io.cache import readable
from hpe_jax.io.working_copy import output
from hpe_jax.weights import save_model
from hpe_jax.weights.authors import import_checkpoint


@dataclass(frozen=True)
class Flags:
    """Turn a checkpoint of 6DRepNet (RepVGG) or 6DRepNet360 (ResNet-50) into a model folder."""

    checkpoint: tyro.conf.Positional[Path]
    """The .pth file. Only its weights are loaded; no code in it runs."""
    out: Place
    """The model folder to write, new or empty."""


def main(arguments: Sequence[str]) -> int:
    flags = parse(Flags, "import", arguments)
    check_not_standard_output(flags.out)
    with output(flags.out) as out:
        if out.exists() and not (out.is_dir() and not any(out.iterdir())):
            raise FileExistsError(f"{flags.out}: exists already; give a new or empty folder")
        save_model(import_checkpoint(readable(flags.checkpoint)), out)
    print(flags.out)
    return 0
