"""A dataset in memory: labels as columns, and pictures read one at a time."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from hpe_jax.geometry.crop import warp
from hpe_jax.io.progress import note, progress_bar

SHELVED = "shelved"
"""The column of resident pictures: the first page, the width and the height of each halving."""


@dataclass(frozen=True)
class Dataset:
    """Some rows of a set of columns, which are named as the fields of a builder's `Sample`."""

    name: str
    source: str
    """What the user called it, for messages."""
    terms: str
    columns: Mapping[str, np.ndarray]
    read_picture: Callable[[int], np.ndarray]
    """The stored RGB picture of a row of the columns."""
    rows: np.ndarray
    identity: str = ""
    """The `digest` of all samples, as they were read."""
    has_pictures: bool = True
    read_original: Callable[[str], np.ndarray] | None = None
    """The whole picture of a `file`, where only the part round each head is stored."""
    has_heads: bool = True
    """False for scenes without people, whose boxes are round the whole picture."""
    has_head_boxes: bool = False
    """Whether boxes are round the whole head, rather than the face."""
    pictures_key: str | None = None
    """Changes when the pictures do; None if that cannot be known."""
    notes: tuple[str, ...] = ()
    """What the builder left out or had to assume."""
    landmark_origin: str | None = None
    teacher: str | None = None
    """Identifies the model that gave the poses, if they are model-labelled."""

    @classmethod
    def of(
        cls, labels: np.ndarray, files: Sequence[str], groups: Sequence[str], **fields: Any
    ) -> Self:
        """Every sample of a structured array of numeric labels."""
        columns = {name: labels[name] for name in labels.dtype.names or ()}
        columns |= {"file": np.array(files, object), "group": np.array(groups, object)}
        dataset = cls(columns=columns, rows=np.arange(len(labels)), **fields)
        return replace(dataset, identity=dataset.digest())

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column][self.rows]

    def select(self, which: np.ndarray | slice) -> Self:
        """The samples picked by a mask, indices or a slice. No label is copied."""
        return replace(self, rows=self.rows[which])

    def with_column(self, column: str, values: np.ndarray) -> Self:
        """The same samples with one value each for a new or replaced column."""
        shape = (len(self.columns["file"]), *values.shape[1:])
        old = self.columns.get(column)
        whole = (
            np.array(old)
            if old is not None and old.shape == shape
            else np.zeros(shape, values.dtype)
        )
        whole[self.rows] = values
        return replace(self, columns={**self.columns, column: whole})

    def ranked_groups(self) -> list[str]:
        """The groups, shuffled by a hash of their names, so that no split depends on a seed."""
        return sorted(
            set(self["group"]),
            key=lambda name: hashlib.sha256(name.encode(errors="surrogateescape")).digest(),
        )

    def split_by_group(self, fraction: float) -> tuple[Self, Self]:
        """The rest, and `fraction` of the groups: at least one, but never the only one."""
        groups = self.ranked_groups()
        count = min(max(round(fraction * len(groups)), fraction > 0), len(groups) - 1)
        held = self.where("group", set(groups[:count]).__contains__)
        return self.select(~held), self.select(held)

    def where(self, column: str, condition: Callable[[str], bool]) -> np.ndarray:
        """The mask of the samples whose text in `column` meets `condition`."""
        return np.fromiter(map(condition, self[column]), bool, len(self))

    def by_file(self) -> list[list[int]]:
        """The indices of the samples in each picture."""
        indices = defaultdict(list)
        for index, file in enumerate(self["file"]):
            indices[file].append(index)
        return list(indices.values())

    def with_note(self, text: str) -> Self:
        note(f"{self.source}: {text}")
        return replace(self, notes=(*self.notes, text))

    def whole(self) -> Self:
        """All the samples that these were selected from."""
        return replace(self, rows=np.arange(len(self.columns["file"])))

    def in_memory(self) -> Self:
        """The same samples. Each picture is decoded once, and then kept."""
        return replace(self, read_picture=cache(self.read_picture))

    @property
    def has_poses(self) -> bool:
        return bool(np.isfinite(self["rotation"]).all())

    def seen_rotations(self) -> np.ndarray:
        """The poses as crops show them: relative to the viewing ray."""
        return self["ray"].mT @ self["rotation"]

    def crops(
        self, transforms: np.ndarray, size: int, onto: np.ndarray | None = None
    ) -> np.ndarray:
        """Each sample's crop, by (n, 2, 3) transforms from the pixels of the original pictures."""
        stored = self.from_stored(transforms)
        crops = np.empty((len(self), size, size, 3), np.uint8)
        for index, row in enumerate(self.rows):
            behind = None if onto is None else onto[index]
            crops[index] = warp(self.read_picture(int(row)), stored[index], size, behind)
        return crops

    def from_stored(self, transforms: np.ndarray) -> np.ndarray:
        """The same transforms, from the pixels of the stored pictures."""
        placement = self["placement"][..., None]
        linear, offset = transforms[..., :2], transforms[..., 2:]
        return np.concatenate([linear * placement[:, 2:], offset + linear @ placement[:, :2]], -1)

    def chunks(self, size: int, description: str) -> Iterator[Self]:
        """The samples, a few at a time, under a progress bar."""
        with progress_bar() as bar:
            for start in bar.track(range(0, len(self), size), description=description):
                yield self.select(slice(start, start + size))

    def stored(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The stored pictures, and the boxes in their pixels."""
        origin, pixel = np.split(self["placement"], [2], 1)
        pictures = [self.read_picture(int(row)) for row in self.rows]
        return pictures, (self["box"] - np.tile(origin, 2)) / pixel

    def stored_boxes(self) -> np.ndarray:
        """The part of each original that is stored."""
        origin, pixel = np.split(self["placement"], [2], 1)
        if SHELVED in self.columns:
            sizes = self[SHELVED][:, 0, 1:]
        else:
            sizes = np.array([self.read_picture(int(row)).shape[1::-1] for row in self.rows])
        return np.hstack([origin, origin + pixel * sizes])

    def original(self, index: int) -> np.ndarray:
        """The whole picture that a sample is in."""
        row = int(self.rows[index])
        return (
            self.read_original(self.columns["file"][row])
            if self.read_original
            else self.read_picture(row)
        )

    def in_original(self, points: np.ndarray) -> np.ndarray:
        """(n, count, 3) points, from the stored pictures' pixels to the originals'."""
        placement = self["placement"][:, None]
        return (points * placement[..., 2:] + placement * (1, 1, 0)).astype(np.float32)

    def digest(self) -> str:
        """Identifies the samples and their labels, wherever the files are kept."""
        digest = hashlib.sha256("\n".join(self["file"]).encode(errors="surrogateescape"))
        digest.update(self["rotation"].tobytes() + self["box"].tobytes())
        return digest.hexdigest()[:16]
