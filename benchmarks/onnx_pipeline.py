"""The usual way to get poses: YuNet in OpenCV, then ResNet-18 at 224 px in ONNX Runtime.

    python benchmarks/onnx_pipeline.py YUNET.onnx RESNET.onnx FOLDER_OR_VIDEO OUT.csv

Photos are shared among the cores, and large ones are decoded at a reduced size. A video is decoded
ahead, and its faces are detected four times a second. A picture's crops are one batch.
"""

import csv
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime
from PIL import Image

CORES = cv2.getNumberOfCPUs()
DETECT_SIZE, DETECT_EVERY_SECONDS = 640, 0.25
_local = threading.local()


def session(path: Path | str, threads: int = CORES) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def poses(resnet: onnxruntime.InferenceSession, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A rotation for each `(x, y, width, height)`."""
    if not len(boxes):
        return np.zeros((0, 3, 3))
    crops = []
    for x, y, width, height in boxes:
        zoom = 224 / (1.5 * max(width, height))
        matrix = [[zoom, 0, 112 - zoom * (x + width / 2)], [0, zoom, 112 - zoom * (y + height / 2)]]
        crops.append(cv2.warpAffine(image, np.array(matrix), (224, 224)))
    (six,) = resnet.run(None, {"x": cv2.dnn.blobFromImages(crops, 1 / 58, mean=(124, 116, 104))})
    return np.linalg.qr(six.reshape(-1, 2, 3).mT, "complete")[0]


def faces(yunet: str, image: np.ndarray) -> np.ndarray:
    # An OpenCV network cannot be shared between threads.
    if not hasattr(_local, "detector"):
        _local.detector = cv2.FaceDetectorYN.create(yunet, "", (640, 480), 0.7)
    zoom = min(1, DETECT_SIZE / max(image.shape))
    small = cv2.resize(image, None, fx=zoom, fy=zoom)
    _local.detector.setInputSize(small.shape[1::-1])
    found = _local.detector.detect(small)[1]
    return np.zeros((0, 4)) if found is None else found[:, :4] / zoom


def of_photos(yunet: str, resnet_file: str, folder: Path) -> Iterator[np.ndarray]:
    resnet = session(resnet_file, 1)
    cv2.setNumThreads(1)

    def of_photo(file: Path) -> np.ndarray:
        with Image.open(file) as header:
            is_large = max(header.size) >= 6 * DETECT_SIZE
        image = cv2.imread(str(file), cv2.IMREAD_REDUCED_COLOR_2 if is_large else cv2.IMREAD_COLOR)
        return poses(resnet, image, faces(yunet, image))

    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(of_photo, sorted(folder.iterdir()))


def of_video(yunet: str, resnet_file: str, file: Path) -> Iterator[np.ndarray]:
    resnet, video = session(resnet_file, 1), cv2.VideoCapture(str(file))
    every, pending = np.ceil(DETECT_EVERY_SECONDS * video.get(cv2.CAP_PROP_FPS)), []
    with ThreadPoolExecutor(CORES) as pool:
        for number, image in enumerate(iter_frames(video)):
            if number % every == 0:
                boxes = faces(yunet, image)
            pending.append(pool.submit(poses, resnet, image, boxes))
            if len(pending) > 2 * CORES:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)


def iter_frames(video: cv2.VideoCapture) -> Iterator[np.ndarray]:
    while (frame := video.read())[0]:
        yield frame[1]


def main(yunet: str, resnet_file: str, source: str, out: str) -> None:
    results = (of_photos if Path(source).is_dir() else of_video)(yunet, resnet_file, Path(source))
    with Path(out).open("w", newline="") as file:
        writer = csv.writer(file)
        for number, matrices in enumerate(results):
            writer.writerows([number, *matrix.ravel()] for matrix in matrices)


if __name__ == "__main__":
    main(*sys.argv[1:])
