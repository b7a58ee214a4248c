"""`--network MODULE:FACTORY`."""

import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flax import nnx


def own_network(name: str | None) -> "nnx.Module | None":
    """What the factory returns. Its module may be in the current folder."""
    if name is None:
        return None
    from flax import nnx

    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        network = pkgutil.resolve_name(name)()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"--network {name}: expected MODULE:FACTORY, a function or class that takes no "
            f"arguments ({error})"
        ) from None
    if not isinstance(network, nnx.Module):
        raise ValueError(f"--network {name}: gives a {type(network).__name__}, not an nnx.Module")
    return network
