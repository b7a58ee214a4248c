"""Where a dataset's landmarks come from: its own labels, a detector's file, or a landmarker."""

import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import loky
import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.matching import match_rows
from hpe_jax.geometry.boxes import box_of
from hpe_jax.geometry.cloud_axes import fault_against
from hpe_jax.geometry.clouds import LandmarkInput, as_clouds, mean_face
from hpe_jax.geometry.layouts import Layout
from hpe_jax.inference.posing.facemesh import FaceMesh
from hpe_jax.inference.posing.refinement import read_boxes
from hpe_jax.io.cache import cached_array, readable
from hpe_jax.io.landmark_files import read_landmarks
from hpe_jax.io.urls import is_folder
from hpe_jax.weights.folder import find_model, load_model
from hpe_jax.weights.names import is_bundled

OWN = "dataset"
_LANDMARKER = "facemesh:"
# Part of the cache's key: raise it when the landmarker's results change.
_LANDMARKER_VERSION = 2
_CHUNK = 4096

Landmarker = Callable[[list[np.ndarray], np.ndarray], np.ndarray]
"""From pictures, and a box in each, to their landmarks."""


def with_landmarks(dataset: Dataset, sources: Sequence[str], layout: Layout) -> Dataset:
    """The dataset with (count, 3) landmarks in pixels for each sample, NaN where there are none.

    `sources` is `dataset`, a model like compact360, `facemesh:MODEL_FILE`, or files whose rows
    name their pictures.
    """
    if list(sources) in ([], [OWN]):
        points, origin = None, OWN
    elif len(sources) == 1 and sources[0].lower().startswith(_LANDMARKER):
        path = readable(sources[0][len(_LANDMARKER) :])
        find, origin = _facemesh(path), f"facemesh ({_digest(path)})"
        points = _detected(dataset, origin, find)
    elif len(sources) == 1 and (is_bundled(sources[0]) or is_folder(sources[0])):
        origin = f"built-in ({_digest(find_model(sources[0]) / 'weights.safetensors')})"
        points = _detected(dataset, origin, _built_in(sources[0]))
    else:
        paths = [readable(source) for source in sources]
        points, origin = _from_files(dataset, paths, layout), f"file ({_digest(*paths)})"
    count = (dataset.columns["landmarks"] if points is None else points).shape[1]
    if count not in layout.points:
        raise ValueError(
            f"{dataset.source}: --landmarks {' '.join(sources)} gives {count} points, and layout "
            f"{layout.name} has {layout.count}; "
            f"--landmarks takes {OWN}, compact360, facemesh:MODEL_FILE or files"
        )
    if points is not None:
        dataset = dataset.with_column("landmarks", points[:, : layout.count].astype(np.float32))
    return replace(dataset, landmark_origin=origin)


def screened(dataset: Dataset, wanted: LandmarkInput) -> Dataset:
    """The dataset with z away from the camera, and NaN for landmarks that are no face."""
    chunks = (dataset.select(slice(i, i + _CHUNK)) for i in range(0, len(dataset), _CHUNK))
    points = np.concatenate([wanted.screen(chunk["landmarks"]) for chunk in chunks])
    poses = dataset.seen_rotations()
    known = np.isfinite(points[:, 0, 0] + poses[:, 0, 0])
    is_checked = str(dataset.landmark_origin).startswith("file") and known.any()
    if is_checked and (fault := fault_against(wanted.affine_fits(points[known]), poses[known])):
        raise ValueError(f"{dataset.source}: against its poses, the --landmarks {fault}")
    return dataset.with_column("landmarks", points)


def has_landmarks(dataset: Dataset) -> np.ndarray:
    return np.isfinite(dataset["landmarks"]).all((1, 2))


def input_for(dataset: Dataset, layout: Layout) -> LandmarkInput:
    """The layout, with the mean face of (an even sample of) this dataset."""
    usable = dataset.select(has_landmarks(dataset))
    if not len(usable):
        raise ValueError(f"{dataset.source}: no sample has 3D landmarks; see --landmarks")
    some = usable.select(slice(None, None, -(-len(usable) // _CHUNK)))
    face = mean_face(some["landmarks"], some.seen_rotations())
    return LandmarkInput(layout, tuple(map(tuple, face.round(3).tolist())))


def _from_files(dataset: Dataset, paths: Sequence[Path], layout: Layout) -> np.ndarray:
    clouds, files, places = [], [], []
    for path in paths:
        given = read_landmarks(path, layout.points)
        if given.files is None:
            raise ValueError(
                f"{path}: needs each face's picture, in a column file or an array files"
            )
        try:
            clouds.append(as_clouds(given.points, layout, given.image_size))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        files += given.files
        places += [f"{path}, face {number + 1}" for number in range(len(given.files))]
    points = np.concatenate([*clouds, np.full((1, layout.count, 3), np.nan)])
    found = np.flatnonzero(np.isfinite(points).all((1, 2)))
    rows = match_rows(
        dataset.columns["file"].tolist(),
        dataset.columns["box"],
        [files[row] for row in found],
        box_of(points[found]),
        lambda row: places[found[row]],
    )[dataset.rows]
    if (rows < 0).all():
        raise ValueError(
            f"{paths[0]}: names no picture of {dataset.source}, such as {dataset['file'][0]}"
        )
    return points[np.append(found, -1)[rows]]


def _detected(dataset: Dataset, key: str, find: Landmarker) -> np.ndarray:
    def of_all() -> np.ndarray:
        chunks = dataset.chunks(64, "Finding landmarks")
        return np.concatenate([chunk.in_original(find(*chunk.stored())) for chunk in chunks])

    whole_key = f"{_LANDMARKER_VERSION} {key} {dataset.pictures_key} {dataset.digest()}"
    return cached_array("landmarks", dataset.pictures_key and whole_key, of_all)


def _facemesh(path: Path) -> Landmarker:
    landmarker, pool = FaceMesh(path), ThreadPoolExecutor(loky.cpu_count())
    return lambda pictures, boxes: np.stack(list(pool.map(landmarker, pictures, boxes)))


def _built_in(name: str) -> Landmarker:
    if not (model := load_model(name)).kind.locates:
        raise ValueError(f"{name}: gives no landmarks; compact360 does")
    return lambda pictures, boxes: read_boxes(model, pictures, boxes).landmarks


def _digest(*paths: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
