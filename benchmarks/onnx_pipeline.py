"""The usual way to get poses today: YuNet in OpenCV, then ResNet-18 at 224 px in ONNX Runtime.

python benchmarks/onnx_pipeline.py YUNET.onnx RESNET.onnx FOLDER_OR_VIDEO OUT.csv
"""

import csv
import os
import sys
from collections.abc import Iterator
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import onnxruntime


def session(path: Path | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = os.cpu_count()
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def poses(resnet: onnxruntime.InferenceSession, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A rotation for each `(x, y, width, height)`."""
    crops = []
    for x, y, width, height in boxes:
        zoom = 224 / (1.5 * max(width, height))
        matrix = [[zoom, 0, 112 - zoom * (x + width / 2)], [0, zoom, 112 - zoom * (y + height / 2)]]
        crops.append(cv2.warpAffine(image, np.array(matrix), (224, 224)))
    (six,) = resnet.run(None, {"x": cv2.dnn.blobFromImages(crops, 1 / 58, mean=(124, 116, 104))})
    return np.linalg.qr(six.reshape(-1, 2, 3).mT, "complete")[0]


def pictures(source: Path) -> Iterator[np.ndarray]:
    if source.is_dir():
        yield from (cv2.imread(str(file)) for file in sorted(source.iterdir()))
    else:
        video = cv2.VideoCapture(str(source))
        while (frame := video.read())[0]:
            yield frame[1]


def main(yunet: str, resnet_file: str, source: str, out: str) -> None:
    detector, resnet = cv2.FaceDetectorYN.create(yunet, "", (640, 480), 0.7), session(resnet_file)
    with Path(out).open("w", newline="") as file:
        writer = csv.writer(file)
        for number, image in enumerate(pictures(Path(source))):
            zoom = min(1, 640 / max(image.shape))
            small = cv2.resize(image, None, fx=zoom, fy=zoom)
            detector.setInputSize(small.shape[1::-1])
            if (faces := detector.detect(small)[1]) is not None:
                matrices = poses(resnet, image, faces[:, :4] / zoom)
                writer.writerows([number, *matrix.ravel()] for matrix in matrices)


if __name__ == "__main__":
    main(*sys.argv[1:])
