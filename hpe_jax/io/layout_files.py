"""Finding a landmark layout by its name, or in a user's JSON file."""

from dataclasses import asdict
from pathlib import Path

from hpe_jax.geometry.layouts import LAYOUTS, Layout
from hpe_jax.io.settings import convert, read_json


def find_layout(name: str) -> Layout:
    """A file gives `groups`, and either `points` and `nose` or the `base` layout that has them."""
    if name.lower() in LAYOUTS:
        return LAYOUTS[name.lower()]
    path = Path(name).expanduser()
    if not path.is_file():
        raise ValueError(
            f"unknown layout {name!r}: choose from {', '.join(LAYOUTS)}, or a JSON file"
        )
    given = read_json(path)
    if isinstance(given.get("points"), int):
        given["points"] = [given["points"]]
    if "base" in given:
        if (base := str(given.pop("base"))) not in LAYOUTS:
            raise ValueError(f"{path}: base must be one of {', '.join(LAYOUTS)}")
        given = asdict(LAYOUTS[base]) | given
    return convert(given | {"name": path.stem}, Layout, path)
