"""From `NAME:PATH`, or a user's own sequence of samples, to a dataset."""

import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow_datasets.proto import tf_example_pb2

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.own_source import from_samples
from hpe_jax.data.raw_files import RawFiles
from hpe_jax.io.cache import cache_folder, keep
from hpe_jax.io.pictures import decode_picture
from hpe_jax_datasets import BUILDERS, HeadPoseBuilder
from hpe_jax_datasets.sample import NUMERIC_LABELS

Source = str | Dataset | Sequence[Mapping[str, Any]]


def open_datasets(
    data: Source | Sequence[Source], angles: str | None = None, frame_stride: int = 1
) -> list[Dataset]:
    """One dataset for each source; a single source need not be in a list."""
    several = isinstance(data, list | tuple) and not (data and isinstance(data[0], Mapping))
    sources: Any = data if several else [data]
    return [open_dataset(source, angles, frame_stride) for source in sources]


def open_dataset(source: Source, angles: str | None = None, frame_stride: int = 1) -> Dataset:
    """Every sample of a source. `NAME:PATH` is prepared on first use and when its files change.

    `angles` is the convention of a `csv` dataset that gives yaw, pitch and roll, and
    `frame_stride` thins out Panoptic's frames.
    """
    if isinstance(source, Dataset):
        return source
    if isinstance(source, Path):
        raise ValueError(f"{source}: say which dataset this is, as in 300w_lp:{source}")
    if not isinstance(source, str):
        return from_samples(source)
    name, _, path = source.partition(":")
    name = name.lower().replace("-", "_")
    if name not in BUILDERS:
        raise ValueError(f"{source}: expected NAME:PATH, with NAME one of {', '.join(BUILDERS)}")
    if bool(path) == (name == "toy"):
        raise ValueError(f"{source}: " + ("toy takes no path" if path else f"write {name}:PATH"))

    options: dict[str, Any] = {"angles": angles} if name == "csv" else {}
    if name == "panoptic" and frame_stride > 1:
        options["frame_stride"] = frame_stride
    raw = RawFiles(BUILDERS[name], path)
    builder = _prepared(name, raw, options)
    folder = Path(builder.data_path)
    index = json.loads((folder / "index.json").read_text())
    dataset = Dataset.of(
        np.asarray(np.memmap(folder / "labels.bin", NUMERIC_LABELS, "r")),
        index["file"],
        index["group"],
        name=name,
        source=source,
        terms=builder.TERMS,
        read_picture=_StoredPictures(builder.as_data_source("samples").data_source, folder),
        read_original=raw.original if builder.STORES_PATCHES else None,
        has_heads=builder.HAS_HEADS,
        has_head_boxes=builder.HAS_HEAD_BOXES,
        pictures_key=str(folder),
    )
    return reduce(Dataset.with_note, index["notes"], dataset)


def _prepared(name: str, raw: RawFiles, options: dict[str, Any]) -> HeadPoseBuilder:
    variant = [str(value) for value in options.values() if value]
    with raw.version() as version:
        folder = cache_folder() / "datasets" / "-".join([name, version, *variant])
        builder: Callable[[str], HeadPoseBuilder] = partial(raw.kind, data_dir=folder, **options)
        path = Path(builder(raw.place).data_path)

        def prepare() -> None:
            # A killed preparation leaves temporary files.
            for left in path.parent.glob("incomplete*"):
                shutil.rmtree(left)
            builder(raw.local).prepare()

        keep(path, prepare)
    return builder(raw.place)


@dataclass(frozen=True)
class _StoredPictures:
    records: Sequence[bytes]
    folder: Path

    def __call__(self, row: int) -> np.ndarray:
        # TFDS's own decoding converts every label in Python, at several times the picture's cost.
        example = tf_example_pb2.Example.FromString(self.records[row])
        return decode_picture(example.features.feature["image"].bytes_list.value[0], self.folder)
