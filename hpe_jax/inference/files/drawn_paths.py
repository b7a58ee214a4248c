"""Where each input's drawn copy or plot goes."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from hpe_jax.inference.files.inputs import Input, Kind, label_of

SIGNATURE = "Drawn by hpe-jax"
"""In the metadata of each copy. A file without it is never replaced."""

Endings = Mapping[Kind, tuple[str, ...]]
"""For each kind that gets a file, the suffixes that it may have. The first is added if need be."""
COPIES: Endings = {"video": (".mp4",), "picture": (".jpg", ".jpeg", ".png", ".webp")}
PLOTS: Endings = {"video": (".png",)}


def drawn_paths(
    inputs: Mapping[Input, Kind], folder: Path, endings_of: Endings
) -> dict[Input, Path]:
    """Names in `folder` that keep the inputs' subfolders, and so stay apart."""
    files = {
        source: Path(os.path.normpath(Path.cwd() / _file_name(source)))
        for source, kind in inputs.items()
        if kind in endings_of
    }
    root = os.path.commonpath([file.parent for file in files.values()] or [Path.cwd()])
    paths: dict[Input, Path] = {}
    taken = set()
    for source, file in files.items():
        endings = endings_of[inputs[source]]
        path = folder / file.relative_to(root)
        if path.suffix.lower() not in endings:
            path = path.with_name(path.name + endings[0])
        while path in taken:
            path = path.with_name(path.name + endings[0])
        paths[source] = path
        taken.add(path)
    return paths


def page_path(path: Path, page: int | None) -> Path:
    """The pages of one picture go into a folder of their own."""
    return path if page is None else path.with_name(f"{path.name}.pages") / f"{page}{path.suffix}"


def _file_name(source: Input) -> Path | str:
    if isinstance(source, Path):
        return source
    return re.sub(r"[^\w.]+", "-", label_of(source)).strip("-")[:100]
