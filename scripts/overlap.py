"""Show the closest pairs between a test set and training sets, to see that they share no photo.

    python scripts/overlap.py OUT.jpg aflw2000:PATH NAME:PATH [NAME:PATH ...]

Faces are cropped alike by their landmarks or boxes, and compared by the correlation of their edges,
also in a mirror. Each training set gets two rows of the sheet: test faces above their matches.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from hpe_jax.data.dataset import Dataset
from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.boxes import centre_of, size_of
from hpe_jax.geometry.crop import crop_transform
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.pictures import encode_picture

_SIZE, _PAIRS = 64, 16


def faces(samples: Dataset) -> np.ndarray:
    boxes, poses = samples["box"], np.nan_to_num(samples.seen_rotations())
    lean = np.degrees(np.arctan2(poses[:, 0, 1], poses[:, 1, 1]))
    crops = crop_transform(centre_of(boxes), 1.2 * size_of(boxes).max(-1), _SIZE, lean)
    return samples.crops(crops, _SIZE)


def edges(crops: np.ndarray) -> np.ndarray:
    grey = np.array([cv2.resize(c, (16, 16), interpolation=cv2.INTER_AREA) for c in crops]).mean(-1)
    flat = np.array([g - cv2.blur(g, (5, 5)) for g in grey], np.float32).reshape(len(crops), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)


def main(out: str, test: str, *sources: str) -> None:
    tested, rows = faces(open_dataset(test)), []
    tested = np.concatenate([tested, tested[:, :, ::-1]])
    for source in sources:
        trained = faces(open_dataset(source))
        likeness = edges(tested) @ edges(trained).T
        closest = np.argsort(-likeness.max(1))[:_PAIRS]
        print(f"{source}: greatest correlation {likeness.max():.2f}")
        rows += [np.hstack(tested[closest]), np.hstack(trained[likeness[closest].argmax(1)])]
    write_atomically(Path(out), encode_picture(np.vstack(rows)))


if __name__ == "__main__":
    main(*sys.argv[1:])
