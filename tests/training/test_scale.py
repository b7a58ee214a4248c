"""Real processes: several devices, several hosts on loopback, and signals."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from fakes import FEW_POINTS, WITHOUT_TORCH
from numpy.testing import assert_allclose, assert_array_equal

import hpe_jax
from hpe_jax.cli import main
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.weights import load_model

ROOT = Path(__file__).parents[2]
STEPS = 600
FLAGS = f"gads --data toy --steps {STEPS} --batch-size 16 --log-every 10"
FLAGS += " --checkpoint-every 50 --validate-every 100"
FLAGS += " --output 6d --loss geodesic --flip 0.5 --noise 0.02 --learning-rate 1e-4"
TRAIN = ["train.py", *FLAGS.split(), "--layout", FEW_POINTS, "--final-layers", "1"]


@pytest.fixture
def start():
    """Starts a command on each of some hosts, and ends whatever is left after the test."""
    started = []

    def start(script, *arguments, hosts=1, devices=1, folders=None):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            joining = f"--coordinator 127.0.0.1:{probe.getsockname()[1]} --processes {hosts}"
        for host in range(hosts):
            flags = [*joining.split(), "--process-id", host] if hosts > 1 else []
            command = [sys.executable, ROOT / script, *arguments, *flags]
            path = os.pathsep.join([str(WITHOUT_TORCH), os.environ.get("PYTHONPATH", "")])
            env = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices), "PYTHONPATH": path}
            options = {"cwd": folders[host], "stderr": subprocess.PIPE} if folders else {}
            command = list(map(str, command))
            started.append(subprocess.Popen(command, env=env, process_group=0, **options))
        return started[-hosts:]

    yield start
    for process in started:
        process.kill()
        process.wait()


def losses(run):
    return {row["step"]: row["loss"] for row in read_json_lines(run / "metrics.jsonl")}


def wait_for_step(run, step, processes):
    while max(losses(run), default=0) < step:
        assert all(process.poll() is None for process in processes)
        time.sleep(0.005)


def statuses(processes):
    return [process.wait(180) for process in processes]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    assert main(["train", *map(str, TRAIN[1:]), "--out", str(run)]) == 0
    return run


def test_sigterm_saves_and_the_run_ends_as_an_unbroken_one(start, unbroken, tmp_path):
    arguments = [*TRAIN, "--out", tmp_path, "--checkpoint-every", 10**6]
    (process,) = start(*arguments, "--log-every", 1, "--workers", 1, devices=2)
    wait_for_step(tmp_path, 120, [process])
    # As a scheduler does, to the workers too.
    os.killpg(process.pid, signal.SIGTERM)
    assert statuses([process]) == [75]
    (checkpoint,) = (tmp_path / "checkpoints").iterdir()
    assert int(checkpoint.name) == max(losses(tmp_path)) < STEPS
    assert statuses(start(*arguments, devices=2)) == [0]
    for name, tensor in load_model(unbroken).tensors.items():
        assert_array_equal(load_model(tmp_path).tensors[name], tensor)


def test_two_hosts_survive_a_kill_and_a_pre_emption_and_resume_on_four_devices(
    start, unbroken, tmp_path
):
    arguments = [*TRAIN, "--out", tmp_path]
    hosts = start(*arguments, hosts=2)
    wait_for_step(tmp_path, 120, hosts)
    hosts[1].send_signal(signal.SIGKILL)
    # A scheduler would now end the other host, which cannot go on alone.
    time.sleep(1)
    hosts[0].kill()
    assert 0 not in statuses(hosts)

    reached = max(losses(tmp_path))
    # Saving often keeps the run from ending while the hosts agree on a step to stop at.
    hosts = start(*arguments, "--checkpoint-every", 10, hosts=2)
    wait_for_step(tmp_path, reached + 10, hosts)
    hosts[1].terminate()
    assert statuses(hosts) == [75, 75]
    assert (
        max(int(path.name) for path in (tmp_path / "checkpoints").iterdir())
        == max(losses(tmp_path))
        < STEPS
    )

    assert statuses(start(*arguments, devices=4)) == [0]
    steps = [row["step"] for row in read_json_lines(tmp_path / "metrics.jsonl")]
    assert steps == sorted(set(steps)), "one host wrote the log"
    expected, ours = losses(unbroken), losses(tmp_path)
    whole = [step for step, before in zip(steps, [0, *steps], strict=False) if step - before == 10]
    assert len(whole) >= STEPS // 10 - 1
    assert_allclose([ours[step] for step in whole], [expected[step] for step in whole], rtol=2e-3)


def test_hosts_that_do_not_share_the_run_folder_say_so(start, tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder in folders:
        folder.mkdir()
        # This one also computes, which JAX allows only after the hosts have joined.
        (folder / "mine.py").write_text(
            "from flax import nnx\nnet = lambda: nnx.RMSNorm(1, rngs=nnx.Rngs(0))"
        )
    arguments = "train.py gads --data toy --out run --network mine:net"
    for host in start(*arguments.split(), hosts=2, folders=folders):
        assert (
            b"run: host 1 does not see what the first host writes"
            in host.communicate(timeout=60)[1]
        )
        assert host.returncode == 1


OWN_SCRIPT = """
import sys, jax, hpe_jax
_, out, _, coordinator, _, hosts, _, host = sys.argv
jax.config.update("jax_compilation_cache_dir", f"{out}/cache-{host}")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.distributed.initialize(coordinator, int(hosts), int(host))
jax.jit(lambda x: -x)(1.0)
hpe_jax.evaluate("gads-68", "toy", out, batch_size=13)
"""


def test_two_hosts_whose_caches_differ_compile_alike_and_score_every_sample_once(start, tmp_path):
    (script := tmp_path / "own.py").write_text(OWN_SCRIPT)
    assert statuses(start(script, tmp_path, hosts=2)) == [0, 0]
    # JAX fills only the first host's cache, which would let that host skip ahead next time.
    assert [len(list(tmp_path.glob(f"cache-{host}/*-cache"))) for host in (0, 1)] == [1, 0]
    scores, alone = (
        json.loads((tmp_path / "metrics.json").read_text()),
        hpe_jax.evaluate("gads-68", "toy"),
    )
    assert scores["count"] == 200
    assert scores["geodesic"] == pytest.approx(alone["geodesic"], rel=1e-4)
