"""From what a user names to the files that are read, their boxes, and where each is drawn."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hpe_jax.geometry.boxes import is_proper
from hpe_jax.io.file_names import rows_by_picture
from hpe_jax.io.kinds import is_picture, is_video
from hpe_jax.io.pose_tables import boxes_in, read_file_table
from hpe_jax.io.progress import note
from hpe_jax.io.tree import Tree

Input = Path | int
"""A file, or a camera's number."""


def expand(names: Sequence[str], drawn: Path | None) -> list[Input]:
    """Each input once. A folder gives its pictures and videos, but not those drawn into it."""
    inputs: list[Input] = []
    for name in names:
        path = Path(name).expanduser()
        if path.is_dir():
            tree = Tree(path)
            files = [tree.path(n) for n in tree.names if is_picture(n) or is_video(n)]
            if drawn and path.resolve() in drawn.resolve().parents:
                files = [file for file in files if drawn.resolve() not in file.resolve().parents]
            if not files:
                raise ValueError(
                    f"{path}: holds no picture or video; name landmark files one by one"
                )
            inputs += files
        elif path.exists():
            inputs.append(path)
        elif camera := re.fullmatch(r"camera|(?:camera:)?(\d\d?)", name, re.IGNORECASE):
            inputs.append(int(camera[1] or 0))
        else:
            raise FileNotFoundError(f"{path}: no such file or folder")
    return list(dict.fromkeys(inputs))


def is_moving(source: Input) -> bool:
    return isinstance(source, int) or is_video(source)


def label_of(source: Input) -> str:
    return f"camera:{source}" if isinstance(source, int) else str(source)


def given_boxes(path: Path, pictures: Sequence[Path]) -> list[np.ndarray]:
    """Each picture's boxes in a table, in its order."""
    table = read_file_table(path, "the columns file, x0, y0, x1, y1")
    boxes = boxes_in(table)
    rows_of = rows_by_picture([*map(str, pictures)], table.text("file"), table.where)
    found = {samples[0]: np.array(rows) for samples, rows in rows_of}
    if not found or not is_proper(boxes).any():
        raise ValueError(
            f"{path}: gives no box, x0, y0, x1, y1, for any input, such as {pictures[0]}"
        )
    if stray := len(boxes) - sum(map(len, found.values())):
        note(f"{path}: {stray} rows are for none of the inputs, and were ignored")
    chosen = (boxes[found.get(index, [])] for index in range(len(pictures)))
    return [box[is_proper(box)] for box in chosen]


def drawing_paths(sources: Sequence[Input], folder: Path) -> dict[Input, Path]:
    """Names in `folder` that keep the inputs' subfolders, and so stay apart."""
    names = (f"camera-{source}" if isinstance(source, int) else source for source in sources)
    files = {s: Path(os.path.normpath(Path.cwd() / n)) for s, n in zip(sources, names, strict=True)}
    root = os.path.commonpath([file.parent for file in files.values()] or [Path.cwd()])
    paths: dict[Input, Path] = {}
    taken = set()
    for source, file in files.items():
        endings = (".mp4",) if is_moving(source) else (".jpg", ".jpeg", ".png", ".webp")
        path = folder / file.relative_to(root)
        if path.suffix.lower() not in endings:
            path = path.with_name(path.name + endings[0])
        while path in taken:
            path = path.with_name(path.name + endings[0])
        paths[source] = path
        taken.add(path)
    return paths
