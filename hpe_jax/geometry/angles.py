"""The angles and quaternions that predictions report, without JAX's import and compilation.

They are those of `hpe_jax.rotations`, to which a test holds them.
"""

import numpy as np

# Below this cosine of the pitch, roll is only rounding error.
_LOCKED = 8 * np.finfo(np.float32).eps


def angles_and_quaternions(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (n, 3, 3) rotations: yaw, pitch and roll in degrees, yaw first; and `wxyz` with w ≥ 0."""
    (xx, xy, _), (yx, yy, yz), (zx, zy, _) = matrices.transpose(1, 2, 0).astype(float, "C")
    level = np.hypot(yx, yy)
    roll = np.where(level < _LOCKED, 0, np.arctan2(yx, yy))
    # Yaw is read with the roll undone, so that the three give the matrix back at any pitch.
    cos, sin = np.cos(roll), np.sin(roll)
    yaw = np.arctan2(zy * sin - zx * cos, xx * cos - xy * sin)
    angles = np.array([yaw, np.arctan2(yz, level), roll])
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles / 2), np.sin(angles / 2)
    w, x, y, z = cy * cp, -cy * sp, sy * cp, sy * sp
    wxyz = np.array([w * cr - z * sr, x * cr + y * sr, y * cr - x * sr, z * cr + w * sr])
    wxyz *= np.copysign(1, wxyz[0])
    return np.degrees(angles).T.astype(np.float32), wxyz.T.astype(np.float32)
