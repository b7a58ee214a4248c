"""The rotation nearest to a matrix, and what follows from it: 9D, the mean, rigid alignment."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from hpe_jax.rotations._numerics import (
    ArrayLike,
    as_float,
    as_matrix,
    components,
    dot,
    from_rows,
    matmul,
    noise_floor,
    rescale,
    skew_part,
    trace,
)
from hpe_jax.rotations.group import apply


class Similarity(NamedTuple):
    """The map `x ↦ scale · rotation @ x + translation`."""

    rotation: Array
    scale: Array
    translation: Array


@jax.jit
def nined_to_matrix(nined: ArrayLike) -> Float[Array, "*batch 3 3"]:
    """The rotation nearest, in Frobenius norm, to (..., 9) matrices given row by row.

    Where several are equally near (rank below 2, or a pure reflection), one of them is returned,
    with gradient zero. Zero gives the identity.
    """
    entries = rescale(
        components(as_float(nined, (9,), "9D rotations")), (1, 0, 0, 0, 1, 0, 0, 0, 1)
    )
    return _project(from_rows(entries[:3], entries[3:6], entries[6:]))


@jax.jit
def matrix_to_nined(matrix: ArrayLike) -> Float[Array, "*batch 9"]:
    """The entries, row by row."""
    matrix = as_matrix(matrix)
    return matrix.reshape(*matrix.shape[:-2], 9)


@partial(jax.jit, static_argnames="axis")
def mean(
    matrices: ArrayLike, weights: ArrayLike | None = None, axis: int = -1
) -> Float[Array, "*batch 3 3"]:
    """The chordal mean over one leading axis, by default the last: (..., n, 3, 3) to (..., 3, 3).

    `weights` broadcast against the leading axes; a 1D array runs along `axis`.
    """
    nined = matrix_to_nined(matrices)
    if nined.ndim < 2 or nined.size == 0:
        raise ValueError(f"expected one or more rotations to average, got {nined.shape[:-1]}")
    axis = axis - 1 if axis < 0 else axis
    if weights is not None:
        weights = as_float(weights, (), "weights")[..., None]
        if weights.ndim == 2:
            nined, axis = jnp.moveaxis(nined, axis, -2), -2
        nined = nined * weights
    return nined_to_matrix(nined.sum(axis))


@jax.jit
def align(source: ArrayLike, target: ArrayLike, weights: ArrayLike | None = None) -> Similarity:
    """The least-squares similarity from (..., n, 3) points to their targets, never a reflection.

    Its rotation is also that of the best rigid fit. `weights` are (..., n); a point of weight zero
    is ignored even if it is NaN. Points on one line leave the turn about that line arbitrary.
    """
    source, target = as_float(source, (3,), "points"), as_float(target, (3,), "points")
    if min(source.ndim, target.ndim) < 2 or source.shape[-2] != target.shape[-2]:
        raise ValueError(f"expected two (..., n, 3) arrays, got {source.shape} and {target.shape}")
    weights = jnp.ones(source.shape[-2]) if weights is None else weights
    w = as_float(weights, source.shape[-2:-1], "weights")[..., None]
    total = w.sum(-2, keepdims=True)
    w = w / jnp.where(total == 0, 1, total)
    # Finite points stay, since the derivatives by their weights depend on them.
    source, target = (jnp.where((w == 0) & ~jnp.isfinite(p), 0, p) for p in (source, target))
    source_centre, target_centre = (w * source).sum(-2), (w * target).sum(-2)
    x, y = source - source_centre[..., None, :], target - target_centre[..., None, :]
    covariance = ((w * y)[..., :, None] * x[..., None, :]).sum(-3)
    rotation = nined_to_matrix(matrix_to_nined(covariance))
    variance = (w * x * x).sum((-2, -1))
    scale = (rotation * covariance).sum((-2, -1)) / jnp.where(variance == 0, 1, variance)
    translation = target_centre - scale[..., None] * apply(rotation, source_centre)
    return Similarity(rotation, scale, translation)


@jax.custom_jvp
def _project(m: Array) -> Array:
    u, _, vt = jnp.linalg.svd(m)
    # Completing both bases as right-handed flips the weakest direction if m holds a reflection.
    u = u.at[..., 2].set(jnp.cross(u[..., 0], u[..., 1]))
    vt = vt.at[..., 2, :].set(jnp.cross(vt[..., 0, :], vt[..., 1, :]))
    return matmul(u, vt)


@_project.defjvp
def _project_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # The SVD's own derivative divides by differences of singular values, which are all equal for a
    # rotation. Instead: S = RᵀM stays symmetric, so dR = R·[ω]× with (tr(S)·I − S)·ω = skew(RᵀdM).
    (m,), (dm,) = primals, tangents
    rotation = _project(m)
    stretch = matmul(rotation.mT, m)
    k = (
        trace(stretch)[..., None, None] * jnp.eye(3, dtype=m.dtype)[(None,) * (m.ndim - 2)]
        - stretch
    )
    adjugate = jnp.cross(jnp.roll(k, -1, -2), jnp.roll(k, -2, -2))
    determinant = dot(k[..., 0, :], adjugate[..., 0, :])[..., None, None]
    ambiguous = determinant < noise_floor(m) * (k * k).sum((-2, -1), keepdims=True)
    k_inverse = jnp.where(ambiguous, 0, adjugate / jnp.where(ambiguous, 1, determinant))
    omega = apply(k_inverse, skew_part(matmul(rotation.mT, dm)))
    return rotation, jnp.cross(rotation, omega[..., None, :])
