"""`hpe predict`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import tyro

from hpe_jax.cli.own_network import own_network
from hpe_jax.cli.parse import Place, parse
from hpe_jax.inference.files.options import Options
from hpe_jax.inference.files.predict import predict_files
from hpe_jax.io.working_copy import output
from hpe_jax.weights.names import DEFAULT_MODEL
from hpe_jax.weights.opening import runs_in_onnx


@dataclass(frozen=True)
class Flags:
    """Write a row for every head. A picture or frame without one gets a row with empty cells."""

    inputs: Annotated[
        tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="INPUT [INPUT ...]")
    ]
    """Pictures, videos, folders of those, stream URLs, - for standard input, camera or camera:N,
    or landmarks in .npy, .npz, JSON or CSV."""
    out: Place
    """The table to write: .csv, .jsonl for JSON Lines, either with .gz, or - for stdout."""
    network: str | None = None
    """MODULE:FACTORY, which makes your own Flax module, if --model is one."""
    options: Options = Options()


def main(arguments: Sequence[str]) -> int:
    flags = parse(Flags, "predict", arguments)
    if not flags.inputs:
        raise ValueError("no input given: hpe predict INPUT [INPUT ...] --out poses.csv")
    if flags.network and not flags.options.model:
        raise ValueError("--network needs --model, the folder that holds its weights")
    # JAX would take three quarters of a GPU's memory at once.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    names = flags.options.model or DEFAULT_MODEL, flags.options.detector, flags.options.verifier
    if not all(runs_in_onnx(name) for name in names if name.lower() != "none"):
        from hpe_jax.cli.runtime import tune_process

        tune_process()
    with output(flags.out) as out:
        failed = predict_files(flags.inputs, out, flags.options, own_network(flags.network))
    return 1 if failed else 0
