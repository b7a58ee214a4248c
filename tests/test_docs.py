"""The manual's examples, run on the sample picture."""

import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fakes import SAMPLE, face, pose, write_aflw2000, write_video

from hpe_jax.cli import main
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.io.pictures import as_picture
from hpe_jax.training import RECIPES
from hpe_jax.training.step import compile_steps, first_state
from hpe_jax.weights.folder import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("photo.jpg", "holiday/a.jpg", "docs/sample.jpg"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(SAMPLE, name)
    write_video("clip.mov", [as_picture(SAMPLE)] * 2)
    write_aflw2000(tmp_path / "data/AFLW2000")
    mesh = np.array(load_config("gads-mesh").landmarks.mean_face) / 10 + (0.5, 0.5, 0)
    result = SimpleNamespace(face_landmarks=[[SimpleNamespace(x=x, y=y, z=z) for x, y, z in mesh]])
    return {"np": np, "points": face(pose(20)), "result": result, "width": 480, "height": 480}


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        *(f"docs/{name}.md" for name in ("prediction", "rotations", "datasets")),
    ],
)
def test_examples_run(page, users_files):
    # The export's tests run that section.
    text, ran = re.sub(r"\n## ONNX\n.*", "", (ROOT / page).read_text(), flags=re.DOTALL), 0
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, users_files)
            ran += 1
        # The other commands need a dataset, a camera or hours.
        for line in re.findall(r"^hpe (predict photo.*)", code, re.MULTILINE):
            assert main(shlex.split(line, comments=True)) == 0
    assert ran


def test_the_extensions_run_and_the_pmap_loop_is_our_own_step(users_files):
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S):
        exec(code, users_files)
    assert read_json_lines(Path("runs/unit/metrics.jsonl"))[-1]["loss_length"] > 0
    clouds, true = (np.concatenate(users_files[name])[:, None] for name in ("clouds", "true"))
    model, sgd = users_files["gads"].model, users_files["sgd"]
    state, step = first_state(model, sgd), compile_steps(RECIPES["gads"], model, sgd, "geodesic")
    for _ in range(3):
        state, _ = step(state, {"landmarks": clouds, "rotation": true}, 1, None)
    assert np.abs(state.params["head.kernel"] - model.params["head.kernel"]).max() > 1e-4
    for name, on_devices in users_files["params"].items():
        np.testing.assert_allclose(on_devices[0], state.params[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
