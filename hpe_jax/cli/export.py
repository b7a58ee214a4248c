"""`hpe export`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import tyro

from hpe_jax.cli.own_network import own_network
from hpe_jax.cli.parse import Place, parse
from hpe_jax.inference.export.onnx_file import export_onnx
from hpe_jax.io.working_copy import output


@dataclass(frozen=True)
class Flags:
    """Write any trained network as ONNX, with a dynamic batch, after checking it against JAX."""

    model: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="MODEL")]
    """A bundled name, or a model or run folder."""
    out: Place
    """The .onnx file to write."""
    network: str | None = None
    """MODULE:FACTORY, which makes your own Flax module, if the model is one."""
    int8: bool = False
    """Compute the backbone in 8 bits: smaller, and faster on a CPU."""


def main(arguments: Sequence[str]) -> int:
    flags = parse(Flags, "export", arguments)
    with output(flags.out) as out:
        gap, unit = export_onnx(flags.model, out, own_network(flags.network), int8=flags.int8)
    print(f"{flags.out}: its results are {gap:.4f}{unit} from JAX's on average")
    return 0
