"""Sharing work among devices, and among the hosts that `jax.distributed` has joined."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.experimental.compilation_cache import compilation_cache
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")


@cache
def sharding(split_axis: int | None = None) -> NamedSharding:
    """An array whole on every device, or split over all of them along one axis."""
    # In order of host, so that each host's rows are consecutive.
    devices = sorted(jax.devices(), key=lambda device: device.process_index)
    mesh = Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))
    axes = [] if split_axis is None else [*[None] * split_axis, "batch"]
    return NamedSharding(mesh, PartitionSpec(*axes))


def compile_together() -> None:
    """On several hosts, turn the compilation cache off for the rest of the process.

    GPUs' hosts share the work of compiling, and would wait for ever for one that skips it.
    """
    if jax.distributed.is_initialized():
        jax.config.update("jax_enable_compilation_cache", False)
        # JAX reads that setting only once.
        compilation_cache.reset_cache()


def host_rows(batch_size: int) -> slice:
    """The rows of each batch that this host loads."""
    share = batch_size // jax.process_count()
    return slice(share * jax.process_index(), share * (jax.process_index() + 1))


def to_devices(arrays: Any, split_axis: int | None = None) -> Any:
    """Start copying arrays to the devices: whole ones, or this host's rows of split ones."""
    place = sharding(split_axis)
    if jax.process_count() == 1:
        return jax.device_put(arrays, place)
    return jax.tree.map(
        lambda a: jax.make_array_from_process_local_data(place, np.asarray(a)), arrays
    )


def on_every_host(array: jax.Array) -> jax.Array:
    """An array that every host can read whole."""
    return array if array.is_fully_addressable else jax.device_put(array, sharding())


def is_primary() -> bool:
    """Whether this host is the one that writes."""
    return jax.process_index() == 0


def on_primary(work: Callable[[], T]) -> T | None:
    """Do `work` on the first host while the others wait. If it fails, they all do."""
    if jax.process_count() == 1:
        return work()
    failed = True
    try:
        result, failed = work() if is_primary() else None, False
    finally:
        failed = multihost_utils.broadcast_one_to_all(np.int32(failed))
    if failed:
        raise OSError("stopped by an error on the first host")
    return result
