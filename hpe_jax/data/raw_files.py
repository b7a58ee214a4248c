"""Telling which state a dataset's raw files are in, with few looks at them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from hpe_jax.io.atomic import write_json
from hpe_jax.io.cache import cache_folder, digest_of, readable, shared_place
from hpe_jax.io.progress import note
from hpe_jax.io.tree import Tree, fingerprint
from hpe_jax.io.urls import as_path, is_file, listing, upload, url_of
from hpe_jax_datasets import CsvTable, HeadPoseBuilder


@dataclass(frozen=True)
class RawFiles:
    """What a builder reads, at a path or a URL. A generated dataset's `place` is empty."""

    kind: type[HeadPoseBuilder]
    place: str

    @cached_property
    def local(self) -> str:
        """Their path on this machine."""
        return self.place and str(readable(self.place))

    def original(self, file: str) -> np.ndarray:
        return self.kind.original(self.local, file)

    @contextmanager
    def version(self) -> Iterator[str]:
        """A name that changes when the files do, and is remembered unless the block fails."""
        if not self.place:
            yield self.kind.fingerprint("")
            return
        where = url_of(self.place) or as_path(self.place).absolute()
        path = cache_folder() / "sources" / f"{digest_of((self.kind.name, str(where)))}.json"
        shared = shared_place(path)
        stored = readable(shared) if shared else path
        before = json.loads(stored.read_text()) if stored.is_file() else {}
        now = self._at_url(before) if url_of(self.place) else self._on_disk(before)
        yield now["version"]
        if now != before:
            # A cache that cannot be written still serves what it holds.
            with suppress(OSError), FileLock(f"{path}.lock"):
                write_json(path, now)
                if shared:
                    upload(path, [""], shared)

    def _at_url(self, before: dict[str, Any]) -> dict[str, Any]:
        if self.kind is CsvTable and is_file(self.place):
            raise ValueError(f"{self.place}: give the folder that holds the table and its pictures")
        if files := listing(self.place):
            return {"version": digest_of(files)}
        if not before:
            raise FileNotFoundError(f"{self.place}: no such folder, zip or tar file")
        return self._gone(before)

    def _on_disk(self, before: dict[str, Any]) -> dict[str, Any]:
        with suppress(KeyError, OSError):
            if fingerprint(map(Path, before["watched"])) == before["stamp"]:
                return before
        if before and (not Path(self.local).exists() or Tree(self.local).is_empty):
            return self._gone(before)
        if self.kind.IS_USERS_OWN:
            return {"version": self.kind.fingerprint(self.local)}
        watched = Tree(self.local).watched()
        return {
            "watched": list(map(str, watched)),
            "stamp": fingerprint(watched),
            "version": self.kind.fingerprint(self.local),
        }

    def _gone(self, before: dict[str, Any]) -> dict[str, Any]:
        note(f"{self.place}: its files are gone, so what was prepared from them is used")
        return before
