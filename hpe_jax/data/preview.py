"""A picture of a dataset: labelled crops, and the spread of poses."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hpe_jax import rotations
from hpe_jax.data.augmentation import UNCHANGED, Augmentation
from hpe_jax.data.dataset import Dataset
from hpe_jax.data.pipeline import load_batch
from hpe_jax.inference.drawing.overlay import with_axes
from hpe_jax.inference.files.drawn_paths import SIGNATURE
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.file_names import printable
from hpe_jax.io.pose_tables import ANGLES
from hpe_jax.weights import PictureInput

_COLUMNS = 8


def write_preview(
    datasets: Sequence[Dataset], out: Path, augmentation: Augmentation | None, count: int, seed: int
) -> None:
    """`count` random crops of each dataset with their axes, above histograms of all its poses."""
    rng = np.random.default_rng(seed)
    rows = [-(-min(count, len(dataset)) // _COLUMNS) for dataset in datasets]
    heights = [1.6 * n + 2.6 for n in rows]
    figure = Figure((1.6 * _COLUMNS, sum(heights)), layout="constrained")
    panels = figure.subfigures(len(datasets), squeeze=False, height_ratios=heights)[:, 0]
    for dataset, panel, sheet_rows in zip(datasets, panels, rows, strict=True):
        chosen = dataset.select(np.sort(rng.permutation(len(dataset))[:count]))
        batch = load_batch(
            chosen, PictureInput(image_size=160), None, augmentation or UNCHANGED, rng
        )
        tiles = np.full((sheet_rows * _COLUMNS, 160, 160, 3), 255, np.uint8)
        tiles[: len(chosen)] = (
            [*map(with_axes, batch["images"], batch["rotation"])]
            if dataset.has_poses
            else batch["images"]
        )
        axes = panel.subplot_mosaic(
            [["sheet"] * 3, list(ANGLES)], height_ratios=[1.6 * sheet_rows, 1.8]
        )
        axes["sheet"].imshow(
            np.vstack([np.hstack(list(row)) for row in np.split(tiles, sheet_rows)])
        )
        axes["sheet"].set_axis_off()
        title = f"{dataset.source}: {len(dataset):,} heads{', augmented' if augmentation else ''}"
        axes["sheet"].set_title(
            f"{printable(title)}. Blue: nose, red: the head's left, green: down", parse_math=False
        )
        angles = np.asarray(rotations.matrix_to_euler(dataset.seen_rotations(), "yaw_first"))
        for name, values in zip(ANGLES, angles.T, strict=True):
            limit = 90 if name == "pitch" else 180
            axes[name].hist(values[np.isfinite(values)], np.linspace(-limit, limit, 73))
            axes[name].set(
                xlabel=f"labelled {name} (°, yaw first)", xticks=np.linspace(-limit, limit, 5)
            )
        axes["yaw"].set_ylabel("heads")
    kind = out.suffix[1:].lower()
    marks = {"Creator": SIGNATURE} if kind == "png" else None
    figure.savefig(content := io.BytesIO(), format=kind, dpi=100, metadata=marks)
    write_atomically(out, content.getvalue())
