import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from fakes import SAMPLE
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax import rotations
from hpe_jax.geometry.angles import angles_and_quaternions
from hpe_jax.inference.export.samples import sample_batch
from hpe_jax.weights.folder import load_config, load_model
from hpe_jax.weights.names import BUNDLED
from hpe_jax.weights.onnx_model import GRAPH, OnnxModel

STALE = "the graph is stale: run python scripts/graphs.py"
FOLDERS = [path.parent for path in sorted(BUNDLED.glob("*/config.json"))]


@pytest.mark.parametrize(
    "folder", [folder for folder in FOLDERS if load_config(folder).picture], ids=lambda f: f.name
)
def test_a_bundled_graph_computes_what_its_flax_module_does(folder):
    assert (folder / GRAPH).is_file(), STALE
    graph, model = OnnxModel.of_folder(folder), load_model(folder)
    assert graph.usage == model.usage, STALE
    batch = {name: array[:2].copy() for name, array in sample_batch(model.usage).items()}
    batch["images"][0] //= 4
    ours, wanted = graph.predict(batch), model.predict(batch)
    with ThreadPoolExecutor() as pool:
        in_worker = pool.submit(graph.predict, batch).result()
    assert ours.keys() == wanted.keys(), STALE
    for name, array in wanted.items():
        assert_allclose(ours[name], array, 1e-4, 1e-4, err_msg=f"{name}: {STALE}")
        assert_allclose(in_worker[name], ours[name], 1e-5, 1e-5)


def test_a_photo_is_posed_without_importing_jax():
    arguments = ["-X", "importtime", "-m", "hpe_jax", "predict", SAMPLE, "--out", "-"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert len(done.stdout.splitlines()) == 4 and "onnxruntime" in imported
    assert not imported & {"jax", "scipy", "matplotlib", "av"}


def test_the_reported_angles_and_quaternions_are_those_of_the_rotation_maths():
    locked = rotations.euler_to_matrix([[30, 90, 20], [-170, -90, 0], [0, 0, 0]], "yaw_first")
    matrices = np.concatenate([locked, rotations.sample_uniform(jax.random.key(0), (61,))])
    angles, wxyz = angles_and_quaternions(matrices)
    assert_allclose(angles, rotations.matrix_to_euler(matrices, "yaw_first"), atol=1e-3)
    assert_allclose(wxyz, rotations.matrix_to_quaternion(matrices), atol=1e-5)


def test_other_files_are_refused_with_the_cause(tmp_path):
    with pytest.raises(FileNotFoundError, match="no such file"):
        hpe_jax.load(path := tmp_path / "model.onnx")
    path.write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ValueError, match="not an ONNX model"):
        hpe_jax.load(path)
