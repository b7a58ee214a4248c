"""Turning a photographed face on its mesh, as 300W-LP was made (Zhu et al. 2016).

Points have x right, y down and z away from the camera, in the picture's pixels.
"""

import cv2
import numpy as np
from scipy.spatial import Delaunay

from hpe_jax.geometry.face68 import reference_head
from hpe_jax.geometry.head_box import HEAD_CENTRE

_AROUND = np.linspace(0, 2 * np.pi, 24, endpoint=False)
# Half the width and height of two outlines round the face, and how far each is behind the head's
# centre. What lies between them, which is mostly hair, becomes the back of the turned head.
_OUTLINES = ((1.02, 1.42, 0.1), (1.22, 1.6, 1.0))


class Surface:
    """A picture draped over a face's mesh, a head behind that, and a backdrop that stays still."""

    def __init__(
        self, picture: np.ndarray, mesh: np.ndarray, landmarks: np.ndarray, pose: np.ndarray
    ) -> None:
        middle, side = landmarks.mean(0), len(picture)
        unit = ((landmarks - middle) @ pose * reference_head()).sum() / (
            reference_head() ** 2
        ).sum()
        self.centre = middle + unit * pose @ HEAD_CENTRE
        # The outlines face the camera, and lean as the head does.
        lean = np.arctan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1])
        outlines = []
        for width, height, depth in _OUTLINES:
            flat = (width * np.cos(_AROUND) + 1j * height * np.sin(_AROUND)) * np.exp(1j * lean)
            # Below the chin lies the neck, which is in front of the back of the head.
            behind = depth - 0.8 * depth * np.sin(_AROUND).clip(0) ** 2
            outlines.append(self.centre + unit * np.column_stack([flat.real, flat.imag, behind]))
        face = cv2.convexHull(mesh[:, :2].astype(np.float32))
        head = np.concatenate(outlines)
        head = head[[cv2.pointPolygonTest(face, (x, y), True) < -0.05 * unit for x, y, _ in head]]
        edge = np.array([(x, y) for x, y in np.ndindex(5, 5) if {x, y} & {0, 4}]) * side / 4
        self._turning = np.concatenate([mesh, head])
        self._still = np.column_stack([edge, np.full(len(edge), self.centre[2] + 9 * unit)])
        self._picture, self._flat = picture, np.concatenate([self._turning, self._still])[:, :2]
        self._triangles = Delaunay(self._flat).simplices

    def moved(self, points: np.ndarray, turn: np.ndarray) -> np.ndarray:
        return (points - self.centre) @ turn.T + self.centre

    def turned(self, turn: np.ndarray) -> np.ndarray:
        """The picture after the head has turned by a rotation in the camera's frame."""
        corners = np.concatenate([self.moved(self._turning, turn), self._still])[self._triangles]
        source = self._flat[self._triangles]
        after, before = (
            np.concatenate([xy[..., :2], np.ones((len(xy), 3, 1))], -1) for xy in (corners, source)
        )
        faces_camera = np.linalg.det(after) * np.linalg.det(before) > 1e-3
        after[~faces_camera] = np.eye(3)
        to_source = np.linalg.solve(after, source).astype(np.float32)
        side = len(self._picture)
        shown = np.full((side, side), -1, np.int32)
        # From far to near, in sixteenths of a pixel.
        fine = (16 * (corners[..., :2] - 0.5)).round().astype(np.int32)
        for index in np.argsort(-corners[..., 2].mean(1)).tolist():
            if faces_camera[index]:
                cv2.fillConvexPoly(shown, fine[index], index, cv2.LINE_8, 4)
        maps = np.concatenate([to_source, np.eye(3, 2, dtype=np.float32)[None]])[shown]
        along = np.arange(side, dtype=np.float32) + 0.5
        places = maps[..., 0, :] * along[:, None] + maps[..., 1, :] * along[:, None, None]
        return cv2.remap(self._picture, places + maps[..., 2, :] - 0.5, None, cv2.INTER_LINEAR)


def further_turn(pose: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A turn to the side that the face looks to, which hides its far cheek; or mostly a nod."""
    yaw = np.degrees(np.arctan2(pose[0, 2], pose[2, 2]))
    is_nod = rng.random() < 0.2
    further = rng.uniform(0, 20) if is_nod else rng.uniform(max(30 - abs(yaw), 10), 92 - abs(yaw))
    about = pose[:, 1] if rng.random() < 0.5 else np.array([0.0, 1, 0])
    sideways = cv2.Rodrigues(about * np.radians(np.copysign(further, yaw)))[0]
    nod = rng.uniform(-22, 22) if is_nod else rng.normal(0, 7)
    return sideways @ cv2.Rodrigues(pose[:, 0] * np.radians(nod))[0]
