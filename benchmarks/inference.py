"""Inference speed on a CPU through each interface, against the usual alternatives, in one run.

    HPE_PEERS=FOLDER python benchmarks/inference.py --data PATH/AFLW2000 [--json rows.json]

Needs the `bench` extra and an idle machine. A ratio above 1 means that ours is faster. FOLDER holds
yunet_n_640_640.onnx and head-pose-0.4-small-int8.onnx.
"""

import os

os.environ["JAX_PLATFORMS"] = "cpu"
# Commands are timed as they are installed, with their modules compiled.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial
from itertools import cycle
from pathlib import Path

import onnx_pipeline  # isort: skip
import cv2
import numpy as np
import scipy.io
from rows import Row, row, run_parts
from timing import in_pytorch, median_seconds

import hpe_jax
from hpe_jax.geometry.boxes import box_of
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.io.video_writer import VideoWriter

_SCRATCH = tempfile.TemporaryDirectory()
SCRATCH = Path(_SCRATCH.name)
_LEAST_START = """import sys, cv2, onnxruntime
onnxruntime.InferenceSession(sys.argv[1]), cv2.imread(sys.argv[2])"""


def peer_file(name: str) -> Path:
    folder = Path(os.environ.get("HPE_PEERS", "."))
    return next(folder.rglob(name), None) or sys.exit(f"set HPE_PEERS to a folder with {name}")


@cache
def resnet18() -> Path:
    in_pytorch("export_resnet18", SCRATCH / "resnet18.onnx")
    return SCRATCH / "resnet18.onnx"


def python(*arguments: object) -> Callable[[], object]:
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def predict(source: Path) -> Callable[[], object]:
    return python("-m", "hpe_jax", "predict", source, "--out", SCRATCH / "ours.csv")


def faces(data: Path, count: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Some of AFLW2000's photos, and their landmarks."""
    files = sorted(data.glob("*.jpg"))[1::2][:count]
    points = [scipy.io.loadmat(file.with_suffix(".mat"))["pt3d_68"].T for file in files]
    return [*map(as_picture, files)], np.array(points, np.float32, order="C")


def one_head(data: Path) -> Iterator[Row]:
    (pictures, points), estimator = faces(data, 40), hpe_jax.load()
    resnet, boxes = onnx_pipeline.session(resnet18()), box_of(points)[:, None]
    corner_and_size = np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2]], -1)
    ours, theirs = len(boxes) / np.array(
        median_seconds(
            lambda: [*map(estimator, pictures, boxes)],
            lambda: [*map(partial(onnx_pipeline.poses, resnet), pictures, corner_and_size)],
        )
    )
    yield row("one-head", "One head, box given", ours, {"ResNet-18": theirs}, "heads/s")


def exported(_: Path) -> Iterator[Row]:
    def hundred_crops(path: Path) -> Callable[[], object]:
        session = onnx_pipeline.session(path)
        (wanted,) = session.get_inputs()
        pixels = np.random.default_rng(0).uniform(0, 255, (1, *wanted.shape[1:]))
        crop = {wanted.name: pixels.astype(np.uint8 if "uint8" in wanted.type else np.float32)}
        return lambda: [session.run(None, crop) for _ in range(100)]

    python("-m", "hpe_jax", "export", "compact360", "--int8", "--out", SCRATCH / "int8.onnx")()
    paths = SCRATCH / "int8.onnx", peer_file("head-pose-0.4-small-int8.onnx")
    ours, theirs = 100 / np.array(median_seconds(*map(hundred_crops, paths)))
    yield row("export", "One crop, int8 ONNX", ours, {"opentrack": theirs}, "crops/s")


def start_up(data: Path) -> Iterator[Row]:
    photo = sorted(data.glob("*.jpg"))[1]
    least = python("-c", _LEAST_START, resnet18(), photo)
    ours, theirs = 1 / np.array(median_seconds(predict(photo), least))
    yield row("start-up", "hpe predict on one photo", ours, {"loading alone": theirs}, "runs/s")


def collage(data: Path, first: int, heads: int, width: int, height: int) -> np.ndarray:
    """AFLW2000's photos in a grid, with a camera's noise."""
    files, (rows, columns) = sorted(data.glob("*.jpg"))[1::2], (1, 1) if heads == 1 else (4, 5)
    tiles = [as_picture(files[(first * heads + n) % len(files)]) for n in range(heads)]
    grid = np.vstack([np.hstack(tiles[n * columns :][:columns]) for n in range(rows)])
    margin = max(0, round(len(grid) * width / height - grid.shape[1]) // 2)
    image = cv2.resize(np.pad(grid, ((0, 0), (margin, margin), (0, 0)), "edge"), (width, height))
    return cv2.add(image, cv2.randu(np.empty_like(image), (0, 0, 0), (6, 6, 6)))


def commands(key: str, name: str, source: Path, count: int) -> Row:
    """Both commands whole, with their start-up, and how many heads each reported."""
    yunet, table, rates = peer_file("yunet_n_640_640.onnx"), SCRATCH / "peer.csv", []
    for run in (predict(source), python(onnx_pipeline.__file__, yunet, resnet18(), source, table)):
        start = time.perf_counter()
        run()
        rates.append(count / (time.perf_counter() - start))
    ours = sum(not line.endswith(",") for line in (SCRATCH / "ours.csv").read_text().split()[1:])
    heads = {"our_heads": ours, "peer_heads": len(table.read_text().split())}
    return row(key, name, rates[0], {"YuNet and ResNet-18": rates[1]}, "pictures/s") | heads


def photos(data: Path) -> Iterator[Row]:
    rows = []
    cases = ((640, 480, 1, 500), (640, 480, 20, 50), (4000, 3000, 1, 100), (4000, 3000, 20, 40))
    for width, height, heads, count in cases:
        folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        # Large photos take long to make, and neither side remembers one.
        distinct = range(count if width == 640 else 20)
        pictures = [encode_picture(collage(data, n, heads, width, height)) for n in distinct]
        for number, picture in zip(range(count), cycle(pictures)):
            (folder / f"{number}.jpg").write_bytes(picture)
        name = f"{count} photos of {width}×{height}, {heads} heads each"
        rows.append(commands(f"photos-{width}-{heads}", name, folder, count))
        yield rows[-1]
    ours, theirs = (statistics.geometric_mean(r[who] for r in rows) for who in ("ours", "peer"))
    peers = {"YuNet and ResNet-18": theirs}
    yield row("photos", "The geometric mean of the four folders", ours, peers, "pictures/s")


def video(data: Path) -> Iterator[Row]:
    rows = []
    for width, height in ((1280, 720), (1920, 1080)):
        path, count, scene = SCRATCH / f"{height}.mp4", 900, collage(data, 0, 1, width, height)
        with closing(VideoWriter(path)) as writer:
            for number in range(count):
                sway = cv2.getRotationMatrix2D((width / 2, height), 12 * np.sin(number / 20), 1)
                writer.write(number / 30, cv2.warpAffine(scene, sway, (width, height)))
        rows.append(commands(f"video-{height}", f"30 s at {height}p, one head", path, count))
        yield rows[-1]
    lower = min(rows, key=lambda each: each["ratio"])
    yield lower | {"key": "video", "name": "The lower of the two"}


def many_faces(key: str, name: str, count: int, data: Path) -> Iterator[Row]:
    estimator, (pictures, points) = hpe_jax.load(name), faces(data, 100)
    image = pictures[0] if estimator.predictor.usage.image_size else None
    points = np.resize(points, (count, 68, 3))
    (seconds,) = median_seconds(lambda: estimator.from_landmarks(points, image=image))
    theirs = in_pytorch("landmark_poses", points, image)
    yield row(key, f"{name} on {count:,} faces", count / seconds, theirs, "faces/s")


if __name__ == "__main__":
    parts = {
        "one-head": one_head,
        "export": exported,
        "start-up": start_up,
        "photos": photos,
        "video": video,
        "gads-many": partial(many_faces, "gads-many", "gads-68", 100_000),
        "hybrid-many": partial(many_faces, "hybrid-many", "gads-hybrid", 2000),
    }
    run_parts(parts, __doc__, "AFLW2000")
