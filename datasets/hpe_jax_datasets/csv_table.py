"""The builder for users' own data: a table of pictures and poses."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hpe_jax.geometry.boxes import box_of, box_of_head_picture, is_proper, is_within
from hpe_jax.io.box_tables import box_columns, boxes_in, in_pixels
from hpe_jax.io.file_names import file_at
from hpe_jax.io.pictures import as_picture
from hpe_jax.io.pose_tables import (
    landmark_columns,
    landmarks_in,
    pose_numbers,
    poses_in,
    read_pose_table,
)
from hpe_jax.io.progress import note
from hpe_jax.io.tables import Table
from hpe_jax.io.tree import Tree, fingerprint
from hpe_jax_datasets.builder import HeadPoseBuilder
from hpe_jax_datasets.patch import head_patch
from hpe_jax_datasets.sample import Sample

_GROUP_COLUMNS = ("group", "person", "subject", "video", "sequence")


class CsvTable(HeadPoseBuilder):
    """A row for each head: its picture, its pose and, if known, its box, landmarks and group."""

    TERMS = "the user's own"
    IS_USERS_OWN = True
    STORES_PATCHES = True

    def __init__(self, source: str, *, data_dir: str | Path, angles: str | None = None) -> None:
        self.angles = angles
        super().__init__(source, data_dir=data_dir)

    @classmethod
    def fingerprint(cls, source: str) -> str:
        table = _read(source)
        # A table that would be refused is not served from the cache either.
        pose_numbers(table), boxes_in(table, fractions=True)
        columns = " ".join(box_columns(table)[1])
        if not (columns or landmark_columns(table.header).size):
            note(
                f"{table.path}: has no box, x0, y0, x1, y1, among {', '.join(table.header[:16])}, "
                "so each picture is taken to be a crop of its head"
            )
        digest = fingerprint([table.path, *dict.fromkeys(_pictures(table))])
        # Nor is a dataset that was prepared without the boxes in these columns.
        return digest + "-boxes" * bool(columns and not re.match("(x0|x_?min|left|tl_x) ", columns))

    @classmethod
    def original(cls, source: str, file: str) -> np.ndarray:
        path = Path(source).expanduser()
        folder = path if path.is_dir() else path.parent
        return as_picture(file_at(folder, file) or folder / file)

    def samples(self) -> Iterator[Sample]:
        table = _read(self.source)
        poses, boxes = poses_in(table, self.angles), boxes_in(table, fractions=True)
        points = landmarks_in(table)
        if not points.size:
            points = np.full((len(poses), 68, 3), np.nan)
        has_points = np.isfinite(points).all((1, 2))
        is_given = np.isfinite(boxes[:, 0])
        boxes = np.where(np.isnan(boxes) & has_points[:, None], box_of(points), boxes)
        if points.shape[1:] != (68, 3):
            self.notes[
                "the landmarks of {} rows are not 68 3D points, and can only give boxes"
            ] += len(poses)
            points = np.full((len(poses), 68, 3), np.nan)
        files = [file.replace("\\", "/") for file in table.text("file")]
        groups = table.text(next(filter(table.named, _GROUP_COLUMNS), "file"))

        rows_of: dict[Path, list[int]] = defaultdict(list)
        for row, picture in enumerate(_pictures(table)):
            if np.isnan(poses[row]).any():
                self.notes["skipped {} rows without a pose"] += 1
                continue
            if any(
                np.array_equal(boxes[row], boxes[other], equal_nan=True)
                for other in rows_of[picture]
            ):
                raise ValueError(
                    f"{table.where(row)}: a duplicate row for {files[row]}; "
                    "several heads need their own boxes"
                )
            rows_of[picture].append(row)

        def heads(picture: Path) -> Iterator[Sample]:
            image = as_picture(picture)
            for row in rows_of[picture]:
                box = box_of_head_picture(image) if np.isnan(boxes[row, 0]) else boxes[row]
                box = in_pixels(box, image) if is_given[row] else box
                if not (is_proper(box) and is_within(box, image)) or np.abs(box).max() < 2:
                    raise ValueError(
                        f"{table.where(row)}: the box is not in the picture; give it in pixels"
                    )
                patch, placement = head_patch(image, box)
                group = groups[row] or files[row]
                yield Sample(
                    files[row], group, patch, poses[row], box, points[row], placement=placement
                )

        return self.in_parallel(heads, list(rows_of))


def _read(source: str | os.PathLike[str]) -> Table:
    path = Path(source).expanduser()
    if path.is_dir():
        tables = [
            name for name in Tree(path).names if name.lower().endswith(".csv") and "/" not in name
        ]
        if len(tables) != 1:
            raise ValueError(f"{path}: holds {len(tables)} .csv files; give the table's own path")
        path /= tables[0]
    return read_pose_table(path)


def _pictures(table: Table) -> list[Path]:
    """Each row's picture, relative to the table unless its path is absolute."""
    paths = []
    for row, file in enumerate(table.text("file")):
        if (path := file_at(table.path.parent, file)) is None:
            raise FileNotFoundError(f"{table.where(row)}: no picture at {table.path.parent / file}")
        paths.append(path)
    return paths
