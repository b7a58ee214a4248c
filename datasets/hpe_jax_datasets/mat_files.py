"""The JPEG and `.mat` pairs in which 300W-LP and AFLW2000 come."""

import re
from io import BytesIO

import numpy as np
import scipy.io

from hpe_jax import rotations
from hpe_jax.io.tree import Tree


def find_stems(tree: Tree, pattern: str) -> list[str]:
    """The names, less their ending, of `.jpg` and `.mat` files whose base name fits `pattern`."""
    wanted = re.compile(rf"((?:.*/)?{pattern})(?<!_pts)\.(?:jpg|mat)", re.IGNORECASE)
    stems = {match[1].lower(): match[1] for match in map(wanted.fullmatch, tree.names) if match}
    return sorted(stems.values())


def read_mat(tree: Tree, name: str, **shapes: tuple[int, int]) -> list[np.ndarray]:
    """The named variables, each finite and of its shape, where -1 is any length."""
    name = tree.require(name)
    data, path = tree.read(name), tree.path(name)
    try:
        variables = scipy.io.loadmat(BytesIO(data))
    except Exception as error:  # SciPy raises many kinds, depending on where the file ends.
        raise ValueError(f"{path}: not a MATLAB file, or a truncated one ({error})") from None
    arrays = []
    for key, shape in shapes.items():
        if key not in variables:
            raise ValueError(f"{path}: holds no {key}; it is truncated or from another dataset")
        array = np.asarray(variables[key])
        fits = array.ndim == 2 and all(
            n in (-1, m) for n, m in zip(shape, array.shape, strict=True)
        )
        if not (fits and array.size and array.dtype.kind in "fiu" and np.isfinite(array).all()):
            raise ValueError(f"{path}: {key} should be finite numbers of shape {shape}")
        arrays.append(array.astype(float))
    return arrays


def rotation_of(pose_para: np.ndarray) -> np.ndarray:
    """The rotation in a (1, 7) `Pose_Para`, which starts with pitch, yaw and roll in radians."""
    return np.asarray(rotations.euler_to_matrix(np.degrees(pose_para[0, [1, 0, 2]]), "300w_lp"))
