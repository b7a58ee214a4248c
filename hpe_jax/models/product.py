"""The matrix product of a dense layer, in float32 or with its operands rounded to bfloat16."""

import jax
import jax.numpy as jnp
from flax.typing import Dtype
from jaxtyping import Array, Float


def product(
    x: Float[Array, "*batch inputs"], kernel: Float[Array, "inputs outputs"], dtype: Dtype
) -> Float[Array, "*batch outputs"]:
    """`x @ kernel` with operands of `dtype`, summed in float32."""
    if dtype == jnp.float32:
        # The operator would be exported as an Einsum, which ONNX Runtime cannot quantise.
        return jnp.matmul(x, kernel)
    multiply = rounded_product_for_cpu if jax.default_backend() == "cpu" else rounded_product
    return multiply(x.reshape(-1, len(kernel)), kernel).reshape(*x.shape[:-1], -1)


def rounded_product(a: Array, b: Array) -> Array:
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return jnp.dot(a, b, preferred_element_type=jnp.float32)


# XLA's quick bfloat16 kernel takes no transposed operand, and a gradient has two. With the
# transposes made in memory first, a transformer trains twice as fast.
rounded_product_for_cpu = jax.custom_vjp(rounded_product)


def _gradients(operands: tuple[Array, Array], upstream: Array) -> tuple[Array, Array]:
    a, b = operands
    return (
        rounded_product(upstream, _transposed(b)).astype(a.dtype),
        rounded_product(_transposed(a), upstream).astype(b.dtype),
    )


def _transposed(matrix: Array) -> Array:
    flat = jax.lax.optimization_barrier(matrix.astype(jnp.bfloat16).T.ravel())
    return flat.reshape(matrix.shape[::-1])


rounded_product_for_cpu.defvjp(lambda a, b: (rounded_product(a, b), (a, b)), _gradients)
