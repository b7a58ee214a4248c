"""The figures of compact360's model card that `eval.py` does not give.

python scripts/scorecard.py MODEL aflw2000:PATH panoptic:PATH
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import hpe_jax
from hpe_jax import rotations
from hpe_jax.data.dataset import Dataset
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.metrics import pose_errors
from hpe_jax.geometry.crop import inverse_transform, transform_rotation, warp
from hpe_jax.inference import Estimator
from hpe_jax.inference.export.onnx_file import export_onnx
from hpe_jax.inference.posing.refinement import crops_round, read_boxes


def apart(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.degrees(rotations.geodesic_distance(a, b))


def on_faces(name: str, estimator: Estimator, faces: Dataset) -> None:
    model, (pictures, boxes), true = estimator.predictor, faces.stored(), faces["rotation"]
    heads = read_boxes(model, pictures, boxes)
    errors, is_sure = apart(heads.rotation, true), heads.error_deg < np.median(heads.error_deg)
    print(f"error {errors.mean():.2f}°, expected {heads.error_deg.mean():.2f}°")
    print(f"error of the surer half over that of all: {errors[is_sure].mean() / errors.mean():.2f}")

    pictures, true, heads = pictures[::2], true[::2], heads.take(np.arange(0, len(true), 2))
    transforms = crops_round(model, heads.box, heads.rotation)
    crops = np.stack(
        [warp(*pair, model.image_size) for pair in zip(pictures, transforms, strict=True)]
    )
    for int8 in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            export_onnx(name, path := Path(folder, "model.onnx"), int8=int8)
            session = onnxruntime.InferenceSession(path)
        seen = np.concatenate([session.run(["rotation"], {"images": c[None]})[0] for c in crops])
        poses = transform_rotation(inverse_transform(transforms), seen)
        print(f"ONNX, int8 {int8}: MAE {pose_errors(poses, true, frontal=True)['mae'].mean():.3f}°")


def with_calibration(estimator: Estimator, heads: Dataset, folder: Path) -> None:
    rows = []
    for index, (file, box, true) in enumerate(
        zip(heads["file"], heads["box"], heads["rotation"], strict=True)
    ):
        sequence, _, camera, _ = file.split("/")
        cameras = json.loads(next(folder.rglob(f"calibration_{sequence}.json")).read_text())[
            "cameras"
        ]
        matrix = next(entry["K"] for entry in cameras if entry["name"] == camera)
        picture = heads.original(index)
        (plain,), (seen,) = estimator(picture, [box]), estimator(picture, [box], intrinsics=matrix)
        rows.append([apart(plain.rotation, true), apart(seen.rotation, true)])
    print(
        "Panoptic in the camera's frame, without and with intrinsics: {:.1f}°, {:.1f}°".format(
            *np.mean(rows, 0)
        )
    )


def main(name: str, aflw2000: str, panoptic: str) -> None:
    estimator, faces = hpe_jax.load(name), open_dataset(aflw2000)
    on_faces(name, estimator, faces.select(faces["in_benchmark"]))
    with_calibration(estimator, open_dataset(panoptic), Path(panoptic.partition(":")[2]))


if __name__ == "__main__":
    main(*sys.argv[1:])
