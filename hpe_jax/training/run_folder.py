"""Taking a run folder: one run at a time, and only the run that it was started as."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock, Timeout
from jax.experimental import multihost_utils

from hpe_jax.data.devices import on_primary
from hpe_jax.io.atomic import write_json
from hpe_jax.io.cache import readable
from hpe_jax.io.progress import note
from hpe_jax.io.settings import read_versioned
from hpe_jax.io.urls import Name, as_path, file_system, spelt
from hpe_jax.io.working_copy import WorkingCopy
from hpe_jax.training.checkpoints import CHECKPOINTS
from hpe_jax.training.recipe import Running
from hpe_jax.weights.folder import RUN_LOG, RUN_MODEL

FORMAT_VERSION = 2
ENTRIES = ("recipe.json", RUN_MODEL, "config.json", CHECKPOINTS, RUN_LOG)
"""What a run reads in its folder, and what shows a folder to be a model's."""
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


def check_shared(run: Name) -> None:
    """Refuse on every host a folder in which one of them cannot see what the first has written."""
    if jax.process_count() == 1:
        return
    # A new name, so that no host's file system remembers it as missing.
    number = multihost_utils.broadcast_one_to_all(np.int32(secrets.randbits(31)))
    with file_system(run) as (system, root):
        mark = f"{root}/.hosts-{number}"
        with suppress(OSError):
            system.makedirs(root, exist_ok=True)
        on_primary(lambda: system.pipe_file(mark, b""))
        seen = multihost_utils.process_allgather(np.bool_(system.isfile(mark)))
        on_primary(lambda: system.rm_file(mark))
    if not seen.all():
        raise OSError(
            f"{spelt(run)}: host {seen.argmin()} does not see what the first host writes there; "
            "--out must be on a file system that all hosts share, or in a bucket"
        )


def first_defaults(run: Name, recipe: str) -> dict[str, Any]:
    """The recipe's own settings as they were when the run in this folder began, if one did."""
    if not (path := readable(as_path(run) / "recipe.json")).is_file():
        return {}
    stored = read_versioned(path, FORMAT_VERSION)
    # Format 1 holds only the settings as run.
    return stored.get("defaults", stored["settings"]) if stored["recipe"] == recipe else {}


def claim(run: WorkingCopy, description: dict[str, Any], by_bundled: bool = False) -> None:
    """Write `description` as `recipe.json`, unless the folder holds another run's work.

    `by_bundled` says that a bundled model labels the data, and so may have been upgraded since.
    """
    path = run.path / "recipe.json"
    if path.exists():
        before = read_versioned(path, FORMAT_VERSION)
        now = json.loads(json.dumps(description))
        is_relabelled = _is_relabelled(before["data"], now["data"], by_bundled)
        if is_relabelled:
            before |= _after_relabelling(before, now)
        if differences := _differences(before, now):
            raise ValueError(
                f"{run}: holds a different run ({'; '.join(differences)}); use a new --out"
            )
        if is_relabelled:
            note(f"{run}: its data is model-labelled differently now, and it goes on with that")
    else:
        for name in ENTRIES:
            if (run.path / name).exists():
                raise ValueError(f"{run}: is not a run folder, and holds {name}; use a new --out")
    write_json(path, {"format_version": FORMAT_VERSION, **description})
    run.send()


def _labeller(source: dict[str, Any]) -> tuple[str | None, str | None]:
    landmarks = source["landmarks"] or ""
    return source["teacher"], landmarks if "built-in" in landmarks else None


def _is_relabelled(
    before: list[dict[str, Any]], now: list[dict[str, Any]], by_bundled: bool
) -> bool:
    """Whether the data differs only by an upgrade: of how models label it, or of a bundled one."""

    def fixed(source: dict[str, Any]) -> object:
        teacher, landmarker = _labeller(source)
        if not (teacher or landmarker):
            return source
        return (
            source["dataset"],
            source["protocol"],
            (bool(teacher), bool(landmarker) or source["landmarks"])
            if by_bundled
            else (teacher, source["landmarks"]),
        )

    return before != now and [*map(fixed, before)] == [*map(fixed, now)]


def _after_relabelling(before: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """What follows from the new labels, and so may differ."""

    def is_by_size(description: dict[str, Any]) -> bool:
        sizes = np.array([source["samples"] for source in description["data"]])
        return np.allclose(description["mix"], sizes / sizes.sum())

    old, new = before["settings"], now["settings"]
    follows = {
        "data": True,
        "mix": is_by_size(before) and is_by_size(now),
        "total_steps": not (old["steps"] or new["steps"]) and new["epochs"] >= old["epochs"],
    }
    return {key: now[key] for key in follows if follows[key]}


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
            description.get("options", {})
            | {key: description[key] for key in ("recipe", "mix", "init", "layout")}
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
