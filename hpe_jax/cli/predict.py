"""`hpe predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated

import tyro

from hpe_jax.cli.parse import parse
from hpe_jax.cli.runtime import tune_process
from hpe_jax.inference.landmark_poses import COLUMNS, pose_rows
from hpe_jax.io.atomic import check_output, write_atomically
from hpe_jax.io.tables import format_rows


@dataclass(frozen=True)
class Flags:
    """Write the pose of every frame of landmarks. A frame without a face gets empty pose cells."""

    inputs: Annotated[
        tuple[Path, ...], tyro.conf.Positional, tyro.conf.arg(metavar="INPUT [INPUT ...]")
    ]
    """Landmark files: .npy, .npz or CSV."""
    out: Path
    """The CSV file to write."""
    model: str | None = None
    """A bundled name or a run folder; by default gads-68 or gads-mesh, by the number of points."""
    image_size: Annotated[tuple[int, int] | None, tyro.conf.arg(metavar="WIDTH HEIGHT")] = None
    """The picture's size, for coordinates that were divided by it, as MediaPipe's are."""


def main(arguments: Sequence[str]) -> int:
    flags = parse(Flags, "predict", arguments)
    if not flags.inputs:
        raise ValueError("no input given: hpe predict INPUT [INPUT ...] --out poses.csv")
    check_output(flags.out, flags.inputs)
    tune_process()
    rows = pose_rows(flags.inputs, flags.model, flags.image_size)
    write_atomically(flags.out, format_rows(chain([COLUMNS], rows)))
    return 0
