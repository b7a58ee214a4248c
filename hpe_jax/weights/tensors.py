"""A network's weights as a flat dictionary, by dotted names such as `head.kernel`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax import nnx

Tensors = dict[str, Any]


def tensors_of(network: nnx.Module, kind: Any = ...) -> Tensors:
    """The variables of `kind`; by default all that is not random state."""
    state = nnx.state(network, nnx.All(kind, nnx.Not(nnx.RngState)))
    return {_name(path): _value(leaf) for path, leaf in nnx.to_flat_state(state)}


def with_tensors(network: nnx.Module, tensors: Tensors, key: jax.Array | None = None) -> Any:
    """A copy of the network that holds these tensors, with its random streams drawn from `key`."""
    graph, state = nnx.split(network)
    leaves = []
    for index, (path, leaf) in enumerate(nnx.to_flat_state(state)):
        if isinstance(leaf, nnx.RngKey):
            value = jax.random.fold_in(jax.random.key(0) if key is None else key, index)
        elif isinstance(leaf, nnx.RngCount):
            value = jnp.zeros((), jnp.uint32)
        else:
            value = tensors[_name(path)]
        leaves.append((path, leaf.replace(value) if isinstance(leaf, nnx.Variable) else value))
    return nnx.merge(graph, nnx.from_flat_state(leaves), copy=True)


def check_match(given: Mapping[str, Any], wanted: Mapping[str, Any], source: object) -> None:
    """Refuse tensors unless they are exactly those wanted, each of its shape."""
    problems = [f"{name} is missing" for name in wanted if name not in given]
    for name, tensor in given.items():
        if name not in wanted:
            problems.append(f"{name} has no place in the network")
        elif tensor.shape != wanted[name].shape:
            problems.append(f"{name} has shape {tensor.shape}, not {wanted[name].shape}")
    if problems:
        more = f", and {len(problems) - 1} more" if len(problems) > 1 else ""
        raise ValueError(f"{source}: the weights do not fit the network: {problems[0]}{more}")


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    if not path.is_file():
        raise FileNotFoundError(f"{path}: no such weights file")
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path}: not a safetensors file, or a truncated one ({error})") from None


def _name(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))


def _value(leaf: Any) -> Any:
    return leaf.get_value() if isinstance(leaf, nnx.Variable) else leaf
