"""Compile each recipe's training step for eight H100s, and lower it for a TPU, with neither.

    pip install --no-deps --target plugin jax-cuda12-{plugin,pjrt}==JAX_VERSION \\
        nvidia-cuda-{nvcc,runtime}-cu12
    PYTHONPATH=plugin python scripts/compile_steps.py h100_sxm.txtpb [RECIPE ...]

The file is in xla/backends/gpu/target_config/specs of the XLA that JAX was built with. Each GPU
gets a whole batch of the recipe. Prints the table of docs/scale.md.
"""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jax
import numpy as np
from jax.experimental.topologies import get_topology_desc

from hpe_jax.data.devices import sharding
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.selection import Selection
from hpe_jax.training import RECIPES, Recipe
from hpe_jax.training.inputs import for_training, landmark_input
from hpe_jax.training.plan import Plan
from hpe_jax.training.run_splits import hold_out
from hpe_jax.training.step import compile_steps, first_state
from hpe_jax.weights import Model, ModelConfig
from hpe_jax.weights.folder import load_config


def lowered(recipe: Recipe, platform: str, devices: Sequence[Any]) -> jax.stages.Lowered:
    """The step that a run on these devices, of the platform `cuda` or `tpu`, would compile."""
    plan, model = _toy_run(recipe)
    optimizer, (batches, resident) = plan.optimizer(model), plan.batches(model.config)
    arguments = jax.tree.map(
        lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype),
        (jax.eval_shape(lambda: first_state(model, optimizer)), batches(0), np.int32(1), resident),
    )
    with _as_if_on(platform, devices):
        steps: Any = compile_steps(recipe, model, optimizer, recipe.fitting.loss)
        return steps.trace(*arguments).lower(lowering_platforms=(platform,))


def _toy_run(recipe: Recipe) -> tuple[Plan, Model]:
    split = Selection().split(open_dataset("toy").select(slice(64)), train=True)
    if getattr(recipe.network, "layout", None) == "mesh":
        # The toy data has only 68 points.
        face = np.array(load_config("gads-mesh").landmarks.mean_face, np.float32)
        clouds = face @ split.samples["rotation"].mT
        split = split._replace(samples=split.samples.with_column("landmarks", clouds))
    config = ModelConfig(recipe.network, recipe.picture, landmark_input(recipe, None, [split], ()))
    splits = hold_out([for_training(split, config, ())], 0, None, ())
    return Plan(recipe, splits), Model(config, None)


@contextmanager
def _as_if_on(platform: str, devices: Sequence[Any]) -> Iterator[None]:
    backend = "gpu" if platform == "cuda" else platform
    with patch("jax.devices", lambda: devices), patch("jax.default_backend", lambda: backend):
        sharding.cache_clear()
        try:
            yield
        finally:
            sharding.cache_clear()


def _row(recipe: Recipe, gpus: Sequence[Any]) -> str:
    whole = recipe.replace(batch_size=len(gpus) * recipe.fitting.batch_size)
    lowered(whole, "tpu", jax.devices())
    compiled: Any = lowered(whole, "cuda", gpus).compile()
    memory, text = compiled.memory_analysis(), compiled.as_text()
    cells = (
        f"`{recipe.name}`" + " --batch-norm per-device" * (recipe.fitting.batch_norm != "global"),
        recipe.fitting.batch_size,
        f"{memory.argument_size_in_bytes / 2**20:,.0f} MiB",
        f"{memory.temp_size_in_bytes / 2**20:,.0f} MiB",
        len(re.findall(r" all-reduce(?:-start)?\(", text)),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main(description: str, *names: str) -> None:
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    # Tuning needs a GPU, and without it XLA picks Triton tiles that do not fit GADS's products.
    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_triton_gemm=false"
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 8)
    gpus = get_topology_desc(
        "", "cuda", target_config=Path(description).read_text(), topology="1x1x8"
    ).devices
    print("| Recipe | Batch | Arguments | Temporaries | All-reduces |\n|---|---|---|---|---|")
    for name in names or RECIPES:
        print(_row(RECIPES[name], gpus), flush=True)
        if name == "6drepnet":
            print(_row(RECIPES[name].replace(batch_norm="per-device"), gpus), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
