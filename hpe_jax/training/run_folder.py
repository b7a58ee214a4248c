"""Taking a run folder: one run at a time, and only the run that it was started as."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hpe_jax.io.atomic import write_json
from hpe_jax.io.progress import note
from hpe_jax.io.settings import read_versioned
from hpe_jax.training.recipes import Running
from hpe_jax.weights.folder import RUN_LOG, RUN_MODEL

FORMAT_VERSION = 1
_FREE = {"steps", "epochs", *(field.name for field in fields(Running))}


@contextmanager
def locked(run: Path) -> Iterator[None]:
    """Hold the folder. The system lets go of the lock when the process ends, however it ends."""
    if run.exists() and not run.is_dir():
        raise NotADirectoryError(f"{run}: is a file; --out needs a folder")
    run.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise OSError(f"{run}: another run is using this folder") from None
    try:
        yield
    finally:
        lock.release()


def claim(run: Path, description: dict[str, Any], by_bundled: bool = False) -> None:
    """Write `description` as `recipe.json`, unless the folder holds another run's work.

    `by_bundled` says that a bundled model labels the data, and so may have been upgraded since.
    """
    path = run / "recipe.json"
    if path.exists():
        before = read_versioned(path, FORMAT_VERSION)
        now = json.loads(json.dumps(description))
        if by_bundled and _is_relabelled(before["data"], now["data"]):
            note(f"{run}: began with labels from other weights, and goes on with the bundled ones")
            before |= {key: now[key] for key in ("data", "mix", "layout", "total_steps")}
        if differences := _differences(before, now):
            raise ValueError(
                f"{run}: holds a different run ({'; '.join(differences)}); use a new --out"
            )
    else:
        for name in (RUN_MODEL, "config.json", "checkpoints", RUN_LOG):
            if (run / name).exists():
                raise ValueError(f"{run}: is not a run folder, and holds {name}; use a new --out")
    write_json(path, {"format_version": FORMAT_VERSION, **description})


def _is_relabelled(before: list[dict[str, Any]], now: list[dict[str, Any]]) -> bool:
    """Whether the same datasets have their poses or landmarks from other weights."""

    def column(sources: list[dict[str, Any]], *keys: str) -> list[Any]:
        return [source[key] for source in sources for key in keys]

    def labellers(sources: list[dict[str, Any]]) -> list[str]:
        built_in = [name for name in column(sources, "landmarks") if "built-in" in (name or "")]
        return [*filter(None, column(sources, "teacher")), *built_in]

    old, new = labellers(before), labellers(now)
    is_same_data = column(before, "dataset", "protocol") == column(now, "dataset", "protocol")
    return is_same_data and len(old) == len(new) and old != new


def _differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    def fixed(description: dict[str, Any]) -> dict[str, Any]:
        data = [
            "{name} ({protocol}, {samples} samples, labels {digest}, landmarks {landmarks})".format(
                **source
            )
            for source in description["data"]
        ]
        settings = {k: v for k, v in description["settings"].items() if k not in _FREE}
        return (
            {key: description[key] for key in ("recipe", "mix", "init", "layout")}
            | {"data": data}
            | settings
        )

    old, new = fixed(before), fixed(now)
    differences = [f"{k} was {old[k]}, is {new[k]}" for k in new if k in old and old[k] != new[k]]
    if not differences and now["total_steps"] < before["total_steps"]:
        differences.append(
            f"steps was {before['total_steps']} and may only grow, is {now['total_steps']}"
        )
    return differences
