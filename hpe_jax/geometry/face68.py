"""The 68 landmarks of the 300-W family, and our reference head in them."""

from functools import cache
from importlib.resources import files

import numpy as np

# MIRROR[i] is the landmark on the other side of the face from landmark i.
MIRROR = (
    *range(16, -1, -1),  # jaw
    *range(26, 16, -1),  # brows
    *range(27, 31),  # bridge of the nose
    *range(35, 30, -1),  # nostrils
    *(45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40),  # eyes
    *range(54, 47, -1),  # lips, outside
    *range(59, 54, -1),
    *range(64, 59, -1),  # lips, inside
    *range(67, 64, -1),
)


@cache
def reference_head() -> np.ndarray:
    """(68, 3) landmarks of the mean head of 300W-LP in the identity pose, centred on their mean.

    The unit is the distance between the outer corners of the eyes, about 9 cm.
    `scripts/reference_head.py` computes them.
    """
    text = files(__package__).joinpath("reference_head.csv").read_text()
    head = np.loadtxt(text.splitlines(), delimiter=",", skiprows=1)
    head.flags.writeable = False
    return head
