"""From what a user names to the pictures, videos and landmark files that are read."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from hpe_jax.io.kinds import is_named_like_video, is_picture, is_stream, stream_name
from hpe_jax.io.pictures import count_pages, is_untimed_gif
from hpe_jax.io.progress import note
from hpe_jax.io.tree import Tree

Input = Path | int | str
"""A file, a camera's number, or a stream: a URL, or `-` for standard input."""
Kind = Literal["picture", "video", "landmarks"]


def expand(names: Sequence[str], drawn: Sequence[Path]) -> dict[Input, Kind]:
    """Each input once. A folder gives its pictures and videos, but not those in `drawn`."""
    inputs: dict[Input, Kind] = {}
    for name in names:
        path = Path(name).expanduser()
        if is_stream(name):
            inputs[name] = "video"
        elif path.is_dir():
            tree = Tree(path)
            files = [*map(tree.path, tree.names)]
            for folder in map(Path.resolve, drawn):
                if path.resolve() in folder.parents:
                    files = [file for file in files if folder not in file.resolve().parents]
            kinds = {f: kind for f in files if (kind := _kind(f, True)) != "landmarks"}
            if not kinds:
                raise ValueError(
                    f"{path}: holds no picture or video; name landmark files one by one"
                )
            if stills := [f for f in files if f not in kinds and _kind(f, False) != "landmarks"]:
                note(
                    f"{path}: skipped {len(stills)} pictures or playlists of unusual kinds, "
                    f"such as {stills[0]}; name them to have them read"
                )
            inputs.update(kinds.items())
        elif path.exists():
            inputs[path] = _kind(path, False)
        elif camera := re.fullmatch(r"camera|(?:camera:)?(\d\d?)", name, re.IGNORECASE):
            inputs[int(camera[1] or 0)] = "video"
        else:
            raise FileNotFoundError(f"{path}: no such file or folder")
    return inputs


def is_file(source: Input) -> bool:
    """Whether it is all there already, as a camera, a stream or a pipe is not."""
    return isinstance(source, Path) and source.is_file()


def label_of(source: Input) -> str:
    if isinstance(source, Path):
        return str(source)
    return f"camera:{source}" if isinstance(source, int) else stream_name(source)


def _kind(path: Path, in_folder: bool) -> Kind:
    if is_picture(path) or (path.suffix.lower() == ".gif" and is_untimed_gif(path)):
        return "picture"
    # A look into a pipe would take its first bytes.
    if is_named_like_video(path) or not path.is_file():
        return "video"
    # Imported here because FFmpeg is slow to load.
    from hpe_jax.io.video import holds_video

    if holds_video(path, in_folder=True):
        return "video"
    if in_folder:
        return "landmarks"
    # FFmpeg would read only the first page.
    with suppress(ValueError, OSError):
        if count_pages(path) > 1:
            return "picture"
    return "video" if holds_video(path) else "landmarks"
