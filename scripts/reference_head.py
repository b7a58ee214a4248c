"""Compute the reference head: the mean face of 300W-LP in the identity pose.

    python scripts/reference_head.py 300w_lp:PATH > hpe_jax/geometry/reference_head.csv

The shipped file comes from the 337 faces of the AFW subset.
"""

import sys

import numpy as np

from hpe_jax.data.sources import open_dataset
from hpe_jax.geometry.face68 import MIRROR


def main(source: str) -> None:
    dataset = open_dataset(source)
    landmarks = dataset["landmarks"].astype(float)
    shapes = (landmarks - landmarks.mean(1, keepdims=True)) @ dataset["rotation"]
    shapes /= np.linalg.norm(shapes[:, 45] - shapes[:, 36], axis=-1)[:, None, None]
    # Each face counts once, however many views it has.
    faces = [file.split("/")[-1].rpartition("_")[0] for file in dataset["file"]]
    head = np.nanmean(shapes[np.unique(faces, return_index=True)[1]], 0)
    # The whole dataset holds every face's mirror image too, so its mean is symmetric.
    head = (head + head[list(MIRROR)] * (-1, 1, 1)) / 2
    head /= np.linalg.norm(head[45] - head[36])
    np.savetxt(sys.stdout, head, "%.5f", ",", header="x,y,z", comments="")


if __name__ == "__main__":
    main(*sys.argv[1:])
