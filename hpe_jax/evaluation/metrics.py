"""The scorer: errors in degrees, per sample and on average."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from hpe_jax import rotations
from hpe_jax.io.pose_tables import ANGLES

VECTORS = ("left", "down", "front")
METRICS = ("mae", *ANGLES, "maev", *VECTORS, "geodesic")
HEADINGS = {
    "mae": "MAE",
    **{angle: angle for angle in ANGLES},
    "maev": "MAEV",
    "geodesic": "geodesic",
}
"""The metrics that tables show, and their titles."""

Errors = dict[str, np.ndarray]


def pose_errors(predicted: np.ndarray, true: np.ndarray, *, frontal: bool) -> Errors:
    """Each of `METRICS` for every pair of (n, 3, 3) rotations; NaN where `predicted` is.

    Angles are in the `"300w_lp"` convention, as in the papers; `frontal` takes the solution with
    |yaw| ≤ 90°. Differences wrap: 179° against −179° is 2°, and 0° against 180° is 180°.
    """
    errors = _errors(predicted.astype(np.float32), true.astype(np.float32), frontal)
    return {metric: np.asarray(errors[metric], float) for metric in METRICS}


def scoring_angles(matrices: np.ndarray | jax.Array, frontal: bool) -> jax.Array:
    return rotations.matrix_to_euler(matrices, "300w_lp", frontal=frontal)


def summarise(errors: Errors) -> dict[str, float | None]:
    """The `count` scored, the number `missed`, and each metric's mean over those scored."""
    scored = np.isfinite(errors["geodesic"])
    means = {m: float(errors[m][scored].mean()) if scored.any() else None for m in METRICS}
    return {"count": int(scored.sum()), "missed": int((~scored).sum()), **means}


@partial(jax.jit, static_argnames="frontal")
def _errors(predicted: jax.Array, true: jax.Array, frontal: bool) -> dict[str, jax.Array]:
    ours, theirs = (scoring_angles(m, frontal) for m in (predicted, true))
    angles = jnp.abs(rotations.wrap_degrees(ours - theirs))
    sines = jnp.linalg.norm(jnp.cross(predicted, true, axis=-2), axis=-2)
    vectors = jnp.degrees(jnp.arctan2(sines, (predicted * true).sum(-2)))
    return {
        "mae": angles.mean(-1),
        "maev": vectors.mean(-1),
        "geodesic": jnp.degrees(rotations.geodesic_distance(predicted, true)),
        **dict(zip(ANGLES, angles.T, strict=True)),
        **dict(zip(VECTORS, vectors.T, strict=True)),
    }
