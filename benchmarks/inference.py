"""Inference speed through each interface, against the usual alternatives, in one run.

    HPE_PEERS=FOLDER python benchmarks/inference.py --data PATH/AFLW2000 [--json rows.json]

Needs the `bench` extra and an idle machine. A ratio above 1 means that ours is faster. FOLDER holds
yunet_n_640_640.onnx and head-pose-0.4-small-int8.onnx; a row without its peer is not measured.
"""

import os

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import cv2
import jax
import numpy as np
import onnx_pipeline
from flax import nnx
from rows import Row, row, run_parts
from timing import in_fresh_process, median_seconds

import hpe_jax
from hpe_jax.data.sources import open_dataset
from hpe_jax.inference.export.onnx_file import export_onnx
from hpe_jax.io.pictures import as_picture, encode_picture
from hpe_jax.io.video_writer import VideoWriter
from hpe_jax.models import SixDRepNetConfig
from hpe_jax.weights import Model, ModelConfig, PictureInput, save_model

_SCRATCH = tempfile.TemporaryDirectory()
SCRATCH = Path(_SCRATCH.name)


def peer_file(name: str) -> Path | None:
    return (
        next(Path(os.environ["HPE_PEERS"]).rglob(name), None) if "HPE_PEERS" in os.environ else None
    )


@cache
def resnet18() -> Path:
    in_fresh_process("torch_inference", "export_resnet18", SCRATCH / "resnet18.onnx")
    return SCRATCH / "resnet18.onnx"


def seconds_of(*command: object) -> float:
    """The wall time of a Python command, start-up included."""
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - start


def one_head(data: Path) -> Iterator[Row]:
    faces = open_dataset(f"aflw2000:{data}").select(slice(1, 41, 2))
    (pictures, boxes), estimator = faces.stored(), hpe_jax.load()
    pairs = list(zip(pictures, boxes[:, None], strict=True))
    ours = len(pairs) / median_seconds(lambda: [estimator(*pair) for pair in pairs])
    six = find_spec("sixdrepnet") and in_fresh_process(
        "torch_inference", "sixdrepnet_rate", pictures[0]
    )
    yield row("One head, box given, against the sixdrepnet package", ours, six, 10, "heads/s")
    resnet = onnx_pipeline.session(resnet18())
    pairs = [(picture, box - np.pad(box[:, :2], ((0, 0), (2, 0)))) for picture, box in pairs]
    theirs = len(pairs) / median_seconds(lambda: [onnx_pipeline.poses(resnet, *p) for p in pairs])
    yield row("One head, box given, against ResNet-18 in ONNX Runtime", ours, theirs, 2, "heads/s")


def exported(_: Path) -> Iterator[Row]:
    def rate(path: Path) -> float:
        session = onnx_pipeline.session(path)
        (wanted,) = session.get_inputs()
        pixels = np.random.default_rng(0).uniform(0, 255, (1, *wanted.shape[1:]))
        crop = {wanted.name: pixels.astype(np.uint8 if "uint8" in wanted.type else np.float32)}
        return 100 / median_seconds(lambda: [session.run(None, crop) for _ in range(100)])

    export_onnx("compact360", SCRATCH / "int8.onnx", int8=True)
    opentrack = peer_file("head-pose-0.4-small-int8.onnx")
    ours, theirs = rate(SCRATCH / "int8.onnx"), opentrack and rate(opentrack)
    yield row("One crop, int8 ONNX, against opentrack small int8", ours, theirs, 1, "crops/s")


def collage(data: Path, first: int, heads: int, width: int, height: int) -> np.ndarray:
    """AFLW2000's photos in a grid, with a camera's noise."""
    files, (rows, columns) = sorted(data.glob("*.jpg"))[1::2], (1, 1) if heads == 1 else (4, 5)
    tiles = [as_picture(files[(first * heads + n) % len(files)]) for n in range(heads)]
    grid = np.vstack([np.hstack(tiles[n * columns :][:columns]) for n in range(rows)])
    margin = max(0, round(len(grid) * width / height - grid.shape[1]) // 2)
    image = cv2.resize(np.pad(grid, ((0, 0), (margin, margin), (0, 0)), "edge"), (width, height))
    return cv2.add(image, cv2.randu(np.empty_like(image), (0, 0, 0), (6, 6, 6)))


def commands(name: str, source: Path, count: int, target: float) -> Row:
    ours = ("-m", "hpe_jax", "predict", source, "--out", SCRATCH / "poses.csv")
    yunet, theirs = peer_file("yunet_n_640_640.onnx"), None
    if yunet:
        theirs = count / seconds_of(
            onnx_pipeline.__file__, yunet, resnet18(), source, SCRATCH / "peer.csv"
        )
    # The first run fills the compilation cache.
    return row(name, count / min(seconds_of(*ours) for _ in range(2)), theirs, target, "pictures/s")


def photos(data: Path) -> Iterator[Row]:
    rows = []
    cases = ((640, 480, 1, 500), (640, 480, 20, 50), (4000, 3000, 1, 100), (4000, 3000, 20, 40))
    for width, height, heads, count in (*cases, (640, 480, 1, 1)):
        folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        for number in range(count):
            picture = encode_picture(collage(data, number, heads, width, height))
            (folder / f"{number}.jpg").write_bytes(picture)
        name = f"Photos through the CLI: {count} of {width}×{height}, {heads} heads each"
        rows.append(commands(name, folder, count, 1))
        yield rows[-1]
    ours, theirs = ([r[who] for r in rows[: len(cases)]] for who in ("ours", "peer"))
    means = [statistics.geometric_mean(rates) if all(rates) else None for rates in (ours, theirs)]
    yield row("Photos through the CLI: geometric mean of the four folders", *means, 2, "pictures/s")


def video(data: Path) -> Iterator[Row]:
    for width, height in ((1280, 720), (1920, 1080)):
        path, count, scene = SCRATCH / f"{height}.mp4", 900, collage(data, 0, 1, width, height)
        with closing(VideoWriter(path)) as writer:
            for number in range(count):
                sway = cv2.getRotationMatrix2D((width / 2, height), 12 * np.sin(number / 20), 1)
                writer.write(number / 30, cv2.warpAffine(scene, sway, (width, height)))
        yield commands(f"Video through the CLI: 30 s at {height}p, one head", path, count, 3)


def landmarks(data: Path) -> Iterator[Row]:
    faces = open_dataset(f"aflw2000:{data}")
    for name, image, many in (("gads-68", None, 100_000), ("gads-hybrid", faces.original(0), 2000)):
        estimator = hpe_jax.load(name)
        for count in (1, many):
            points = np.resize(faces["landmarks"], (count, 68, 3))
            ours = count / median_seconds(lambda: estimator.from_landmarks(points, image=image))  # noqa: B023
            theirs = in_fresh_process("torch_inference", "landmark_rate", points, image)
            yield row(
                f"{name} on {count:,} faces, against PyTorch eager", ours, theirs, 3, "faces/s"
            )


def evaluation(data: Path) -> Iterator[Row]:
    config = ModelConfig(SixDRepNetConfig(), PictureInput())
    save_model(Model(config, config.build(nnx.Rngs(0))), SCRATCH / "resnet50")
    count = len(open_dataset(f"aflw2000:{data}"))
    flags = ("--data", f"aflw2000:{data}", "--protocol", "all", "--out", SCRATCH / "scores")
    ours = count / seconds_of("-m", "hpe_jax", "eval", SCRATCH / "resnet50", *flags)
    theirs = in_fresh_process("torch_inference", "evaluation_rate", data)
    for device, target in (("cpu", 1), ("gpu", 2)):
        rates = (ours, theirs) if jax.default_backend() == device else (None, None)
        yield row(f"eval.py on AFLW2000, ResNet-50, {device.upper()}", *rates, target, "faces/s")


if __name__ == "__main__":
    run_parts((one_head, exported, photos, video, landmarks, evaluation), __doc__, "AFLW2000")
