"""Training speed against PyTorch and roma, in one run, on the device that is present.

    python benchmarks/training.py --data PATH/300W_LP [--json rows.json]

Needs the `bench` extra and an idle machine. A ratio above 1 means that ours is faster. The rows
for a GPU are measured when JAX sees one; PyTorch must see it too.
"""

import os

# JAX would otherwise take most of a GPU's memory before PyTorch starts.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import itertools
import statistics
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import cv2
import jax
import numpy as np
from rows import Row, row, run_parts
from timing import in_fresh_process, median_seconds

from hpe_jax import cli, rotations
from hpe_jax.data.pipeline import TrainingBatches
from hpe_jax.data.sources import open_dataset
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.training import RECIPES
from hpe_jax.weights import ModelConfig


def our_rate(recipe: str, data: Path, steps: int, flags: str = "") -> float:
    """Samples a second through `train.py`, after a first stretch that includes compilation."""
    with tempfile.TemporaryDirectory() as run, redirect_stdout(StringIO()):
        flags += f" --steps {steps * 4} --log-every {steps} --pretrained none"
        flags += f" --validation-fraction 0 --validate-every {10**9} --checkpoint-every {10**9}"
        if cli.main(["train", recipe, "--data", f"300w_lp:{data}", "--out", run, *flags.split()]):
            raise SystemExit(1)
        log = read_json_lines(Path(run) / "metrics.jsonl")
    return statistics.harmonic_mean(line["samples_per_second"] for line in log[1:])


peer = partial(in_fresh_process, "torch_peers")


def gads(data: Path) -> Iterator[Row]:
    dataset = open_dataset(f"300w_lp:{data}")
    angles = np.radians(rotations.matrix_to_euler(dataset["rotation"], "300w_lp"))
    theirs = peer("gads_rate", dataset["landmarks"], angles, 1000)
    yield row("GADS epoch, batch 256", our_rate("gads", data, 1280), theirs, 4, "samples/s")


def loading(data: Path) -> Iterator[Row]:
    recipe, dataset = RECIPES["6drepnet"], open_dataset(f"300w_lp:{data}")
    config, steps = ModelConfig(recipe.network, recipe.picture), itertools.count()
    batches = TrainingBatches([dataset], [1], config, recipe.augmentation, 80, 0)
    cv2.setNumThreads(1)
    ours = 80 / median_seconds(lambda: batches(next(steps)))
    cv2.setNumThreads(-1)
    yield row(
        "Decode and augment at 224 px, one core",
        ours,
        peer("loading_rate", data, 224, 80),
        3,
        "samples/s",
    )


def rotation_maths(_: Path) -> Iterator[Row]:
    count = 10**6
    six = jax.random.normal(jax.random.key(0), (count, 6))
    a, b = (rotations.sample_uniform(jax.random.key(seed), (count,)) for seed in (1, 2))
    works = (
        lambda: rotations.sixd_to_matrix(six).block_until_ready(),
        lambda: rotations.geodesic_distance(a, b).block_until_ready(),
        lambda: rotations.matrix_to_euler(a, "300w_lp").block_until_ready(),
    )
    ours, theirs = (
        count / sum(map(median_seconds, works)),
        peer("rotations_rate", *map(np.array, (six, a, b))),
    )
    yield row("6D to matrix, geodesic and Euler on 10⁶ rotations", ours, theirs, 4, "rotations/s")


def resnet_on_cpu(data: Path) -> Iterator[Row]:
    ours = from_files = bare = None
    if jax.default_backend() == "cpu":
        ours = our_rate(
            "6drepnet", data, 10, "--backbone resnet18 --image-size 112 --batch-size 48"
        )
        from_files, bare = (
            peer("resnet_rate", data, "resnet18", 112, 48, 24, workers, False)
            for workers in (1, None)
        )
    name = "ResNet-18 step on a CPU, 112 px, batch 48"
    yield row(f"{name}, both from files", ours, from_files, 1, "samples/s")
    yield row(
        f"{name}, ours from files and the peer on a batch in memory", ours, bare, 1, "samples/s"
    )


def resnet_on_gpu(data: Path) -> Iterator[Row]:
    ours = eager = compiled = busy = None
    if jax.default_backend() == "gpu":
        with gpu_use() as readings:
            ours = our_rate("6drepnet", data, 200)
        # From a quarter into the working readings to their end, which leaves out compilation.
        working = np.flatnonzero(np.array(readings) > 50)
        busy = (
            float(np.mean(readings[working[len(working) // 4] : working[-1] + 1]))
            if len(working)
            else 0.0
        )
        settings = (data, "resnet50", 224, 80, 200, min(os.cpu_count() or 1, 16))
        eager, compiled = (peer("resnet_rate", *settings, fast) for fast in (False, True))
    name = "ResNet-50 on a GPU, 224 px, batch 80, against"
    yield row(f"{name} eager float32", ours, eager, 2, "samples/s")
    yield row(f"{name} torch.compile in bfloat16", ours, compiled, 1, "samples/s") | {
        "gpu_busy_percent": busy
    }


@contextmanager
def gpu_use() -> Iterator[list[int]]:
    """The first GPU's utilisation in percent, five times a second."""
    command = "nvidia-smi --id=0 --query-gpu=utilization.gpu --format=csv,noheader,nounits -lms 200"
    readings: list[int] = []
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as monitor:
        reader = threading.Thread(target=lambda: readings.extend(map(int, monitor.stdout or ())))
        reader.start()
        try:
            yield readings
        finally:
            monitor.terminate()
            reader.join()


if __name__ == "__main__":
    # The library comes first, before `train.py` has changed the settings of this process.
    run_parts((rotation_maths, loading, gads, resnet_on_cpu, resnet_on_gpu), __doc__, "300W_LP")
