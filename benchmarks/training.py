"""Training speed against PyTorch and roma, in one run, on a GPU if JAX has one.

    python benchmarks/training.py --data PATH/300W_LP [--json rows.json]
    python benchmarks/training.py --only resnet-step vit-step    # these need no data, and no roma

Needs the `bench` extra and an idle machine. A ratio above 1 means that ours is faster.
"""

import os

# JAX would otherwise take most of a GPU's memory before PyTorch starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import statistics
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import jax
import numpy as np
from rows import Row, row, run_parts
from timing import in_pytorch, median_seconds

from hpe_jax import cli, rotations


def peer(function: str, *arguments: object) -> dict[str, float]:
    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    return in_pytorch(function, *arguments, device=device)


def rotation_maths(_: Path) -> Iterator[Row]:
    count = 10**6
    six = jax.random.normal(jax.random.key(0), (count, 6))
    a, b = (rotations.sample_uniform(jax.random.key(seed), (count,)) for seed in (1, 2))
    seconds = median_seconds(
        lambda: rotations.sixd_to_matrix(six).block_until_ready(),
        lambda: rotations.geodesic_distance(a, b).block_until_ready(),
        lambda: rotations.matrix_to_euler(a, "300w_lp").block_until_ready(),
    )
    theirs = peer("rotation_maths", *map(np.array, (six, a, b)))
    name = "6D to matrix, geodesic and Euler on 10⁶ rotations"
    yield row("rotations", name, count / sum(seconds), theirs, "rotations/s")


def gads_step(data: Path) -> Iterator[Row]:
    """Ours through `hpe train`, after a first stretch that includes compilation."""
    from hpe_jax.data.sources import open_dataset
    from hpe_jax.io.json_lines import read_json_lines

    flags = "--steps 5120 --log-every 1280 --validation-fraction 0"
    flags += f" --validate-every {10**9} --checkpoint-every {10**9}"
    with tempfile.TemporaryDirectory() as run, redirect_stdout(StringIO()):
        if cli.main(["train", "gads", "--data", f"300w_lp:{data}", "--out", run, *flags.split()]):
            raise SystemExit(1)
        log = read_json_lines(Path(run) / "metrics.jsonl")
    ours = statistics.harmonic_mean(line["samples_per_second"] for line in log[1:])
    dataset = open_dataset(f"300w_lp:{data}")
    angles = np.radians(rotations.matrix_to_euler(dataset["rotation"], "300w_lp"))
    theirs = peer("gads_step", np.array(dataset["landmarks"]), angles, 256)
    yield row("gads-step", "GADS, batch 256", ours, theirs, "samples/s")


def picture_step(key: str, backbone: str, _: Path) -> Iterator[Row]:
    """The step of `hpe train 6drepnet`, on one batch of crops that is already on the device."""
    from hpe_jax.cli.runtime import tune_process
    from hpe_jax.data.devices import to_devices
    from hpe_jax.training import RECIPES
    from hpe_jax.training.first_weights import first_model
    from hpe_jax.training.step import compile_steps, first_state
    from hpe_jax.weights import ModelConfig

    tune_process()
    size, batch, steps = (112, 32, 1) if jax.default_backend() == "cpu" else (224, 256, 10)
    recipe = RECIPES["6drepnet"].replace(backbone=backbone, image_size=size, pretrained="none")
    model = first_model(recipe, ModelConfig(recipe.network, recipe.picture), None, None)
    optimizer = recipe.optimizer.build(lambda _: 1e-4, model.abstract.backbone.stages)
    state, step = first_state(model, optimizer), compile_steps(recipe, model, optimizer, "geodesic")
    images = np.random.default_rng(0).integers(0, 256, (batch, size, size, 3), np.uint8)
    true = np.array(rotations.sample_uniform(jax.random.key(0), (batch,)))
    block = to_devices({"images": images[:, None], "rotation": true[:, None]}, 0)

    def work() -> None:
        nonlocal state
        for _ in range(steps):
            state, _ = step(state, block, 1, None)
        jax.block_until_ready(state)

    (seconds,) = median_seconds(work)
    theirs = peer("picture_step", backbone, images, true, steps)
    name = f"{backbone}, {size} px, batch {batch}, on {jax.devices()[0].device_kind}"
    yield row(key, name, steps * batch / seconds, theirs, "samples/s")


if __name__ == "__main__":
    # The library comes first, before training has changed the settings of this process.
    parts = {
        "rotations": rotation_maths,
        "gads-step": gads_step,
        "resnet-step": partial(picture_step, "resnet-step", "resnet18"),
        "vit-step": partial(picture_step, "vit-step", "dinov2-small"),
    }
    run_parts(parts, __doc__, "300W_LP")
