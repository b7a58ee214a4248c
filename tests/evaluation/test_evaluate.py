import json
import re
import shutil

import numpy as np
import pytest
from fakes import (
    SAMPLE,
    SAMPLE_CENTRES,
    TINY,
    TinyNet,
    pose,
    read_rows,
    write_300w_lp,
    write_aflw2000,
    write_biwi,
    write_panoptic,
    write_table,
)
from flax import nnx
from numpy.testing import assert_allclose

import hpe_jax
from hpe_jax import rotations
from hpe_jax.data.sources import open_dataset
from hpe_jax.evaluation.metrics import METRICS
from hpe_jax.kinds.own_network import OwnNetwork
from hpe_jax.weights import Model, ModelConfig, PictureInput, load_model

ANGLES = ["file", "yaw", "pitch", "roll"]


def tiny(**picture):
    return Model(ModelConfig(OwnNetwork("TinyNet"), PictureInput(16, **picture)), TinyNet())


def figures(scores):
    return [scores[name] for name in ("count", "missed", *METRICS)]


@pytest.fixture(scope="module")
def aflw(tmp_path_factory):
    return f"aflw2000:{write_aflw2000(tmp_path_factory.mktemp('aflw'))}"


@pytest.fixture(scope="module")
def panoptic(tmp_path_factory):
    people = [(pose(20), (-40, 0, 0)), (pose(-70, 10), (40, 0, 0))]
    return f"panoptic:{write_panoptic(tmp_path_factory.mktemp('seq'), people, range(8))}"


def test_scores_are_the_same_at_any_batch_size():
    scores = [figures(hpe_jax.evaluate(tiny(), "toy", batch_size=size)) for size in (1, 7, 999)]
    assert scores[0][:2] == [200, 0]
    assert_allclose(scores[1:], [scores[0]] * 2, rtol=1e-5)


def test_only_the_published_protocol_overrides_the_models_crop(aflw):
    for protocol, same in (("clean", False), ("6drepnet", True)):
        a, b = (hpe_jax.evaluate(tiny(crop_scale=s), aflw, protocol=protocol) for s in (1.2, 2))
        assert (a["protocol"], a["count"], a["mae"] == b["mae"]) == (protocol, 2, same)


def test_a_test_set_is_not_trained_on_by_default(aflw, tmp_path):
    with pytest.raises(ValueError, match="keeps it for testing"):
        hpe_jax.train("6drepnet", aflw, tmp_path)


def test_a_table_with_missing_and_stray_rows(aflw, tmp_path):
    rows = [
        ["elsewhere.jpg", 0, 0, 0],
        ["image00002.jpg", 0, 0, 0],
        ["image00001.jpg", -57, 20, 15],
    ]
    scores = hpe_jax.evaluate(write_table(tmp_path / "p.csv", ANGLES, rows), aflw, angles="300w_lp")
    assert figures(scores)[:6] == pytest.approx([1, 1, 1, 3, 0, 0], abs=1e-3)
    assert scores["notes"] == ["1 rows are for no head of the data, and were ignored"]


def test_radians_are_pointed_out(aflw, tmp_path):
    table = write_table(
        tmp_path / "p.csv", ANGLES, [["image00001.jpg", *np.radians([-60, 20, 15])]]
    )
    with pytest.raises(ValueError, match="look like radians"):
        hpe_jax.evaluate(table, aflw, angles="300w_lp")


def test_our_predictions_score_the_same_as_a_table_in_any_order(panoptic, tmp_path):
    scores = hpe_jax.evaluate(tiny(), panoptic, tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == scores
    rows = read_rows(tmp_path / "predictions.csv")[::-1]
    for columns in (["qw", "qx", "qy", "qz"], ANGLES[1:]):
        header = ["file", "x0", "y0", "x1", "y1", *columns]
        table = write_table(tmp_path / "p.csv", header, [[row[c] for c in header] for row in rows])
        assert_allclose(
            figures(hpe_jax.evaluate(table, panoptic, angles="yaw_first")),
            figures(scores),
            atol=1e-2,
        )
    with pytest.raises(ValueError, match="would be overwritten"):
        hpe_jax.evaluate(tmp_path / "predictions.csv", panoptic, tmp_path)


def test_poses_along_the_ray_are_turned_into_the_cameras_frame(panoptic, tmp_path):
    data = open_dataset(panoptic)
    wxyz = np.asarray(rotations.matrix_to_quaternion(data.seen_rotations()))
    header = ["file", "x0", "y0", "x1", "y1", "qw", "qx", "qy", "qz"]
    table = write_table(
        tmp_path / "p.csv", header, zip(data["file"], *data["box"].T, *wxyz.T, strict=True)
    )
    assert hpe_jax.evaluate(table, panoptic, frame="ray")["geodesic"] < 0.01
    wrong = hpe_jax.evaluate(table, panoptic)
    assert wrong["geodesic"] > 10 and "--frame ray" in wrong["notes"][0]
    assert hpe_jax.evaluate("gads-68", panoptic)["geodesic"] < 4


def test_a_bare_flax_module_on_ones_own_samples():
    class Frontal(nnx.Module):
        def __call__(self, images):
            return rotations.rotvec_to_matrix(0 * images[:, 0, 0])

    samples = [{"image": np.zeros((9, 9, 3), np.uint8), "rotation": pose(yaw)} for yaw in (10, -30)]
    assert hpe_jax.evaluate(Frontal(), samples)["yaw"] == pytest.approx(20)


@pytest.mark.parametrize("protocol", ["biwi-70-30", "random-70-30"])
def test_the_70_30_protocols_train_on_one_side_and_score_the_other(protocol, panoptic, tmp_path):
    if protocol == "biwi-70-30":
        data = [f"biwi:{write_biwi(tmp_path / 'data')}"]
    else:
        data = [panoptic, f"300w_lp:{write_300w_lp(tmp_path / 'data')}"]
    settings = TINY | {"steps": 2, "validation_fraction": 0}
    model = hpe_jax.train(
        "6drepnet", data, tmp_path / "run", network=TinyNet(), protocol=protocol, **settings
    )
    scores = hpe_jax.evaluate(model, data, protocol=protocol)
    trained = sum(source["samples"] for source in model.config.training["data"])
    assert trained + scores["count"] == sum(len(open_dataset(source)) for source in data)
    assert 0.15 < scores["count"] / (trained + scores["count"]) < 0.45
    assert (scores["protocol"], scores["leaks"], scores["notes"]) == (
        protocol,
        protocol == "random-70-30",
        [],
    )
    published = [2.47, 3.75, 3.46] if protocol == "biwi-70-30" else [2.66]
    assert [row["mae"] for row in scores["published"]] == published
    assert f"on {trained} of these" in hpe_jax.evaluate(model, data)["notes"][0]


def test_models_are_compared_on_the_same_samples_in_one_safe_page(aflw, tmp_path):
    first = write_table(
        tmp_path / "<b>$_.csv",
        ANGLES,
        [["image00000.jpg", 40, 5, -3], ["image00001.jpg", -57, 20, 15]],
    )
    second = write_table(tmp_path / "b.csv", ANGLES, [["image00001.jpg", -51, 20, 15]])
    a, b = hpe_jax.evaluate([first, second], aflw, tmp_path / "out", angles="300w_lp")["models"]
    assert [a["yaw"], a["common"]["yaw"], b["minus_first"]["yaw"]] == pytest.approx(
        [16.5, 3, 6], abs=1e-3
    )
    assert [row["qw"] != "" for row in read_rows(tmp_path / "out/predictions-2.csv")] == [
        False,
        True,
    ]
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;$_.csv" in page and "<b>$" not in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    assert (page.count("image/svg"), page.count("image/jpeg")) == (4, 3)


def test_models_with_no_sample_in_common_still_get_a_report(aflw, tmp_path):
    tables = [
        write_table(tmp_path / f"{n}.csv", ANGLES, [[f"image0000{n}.jpg", 0, 0, 0]]) for n in (0, 1)
    ]
    assert hpe_jax.evaluate(tables, aflw, tmp_path, angles="300w_lp")["common"]["mae"] is None


def test_gads_68_on_real_aflw2000(real_data):
    scores = hpe_jax.evaluate("gads-68", f"aflw2000:{real_data}/AFLW2000")
    assert (scores["count"], scores["missed"]) == (1969, 0)
    assert scores["geodesic"] <= 3
    assert "oracle" in scores["notes"][0]
    assert scores["published"] == []


def test_gads_mesh_on_real_faces_with_cached_facemesh_landmarks(
    real_data, facemesh_file, tmp_path, monkeypatch
):
    for file in sorted((real_data / "AFLW2000").iterdir())[:120]:
        shutil.copy(file, tmp_path)
    arguments = {"data": f"aflw2000:{tmp_path}", "landmarks": f"facemesh:{facemesh_file}"}
    scores = hpe_jax.evaluate("gads-mesh", **arguments)
    assert scores["mae"] < 6 and scores["missed"] < 8
    monkeypatch.delattr("hpe_jax.inference.posing.facemesh.FaceMesh.__call__")
    assert hpe_jax.evaluate("gads-mesh", **arguments) == scores


def test_a_bundled_model_scores_the_same_in_onnx_runtime_and_in_jax(tmp_path):
    rows = [[SAMPLE, 0, 0, 20, x - 90, y - 90, x + 90, y + 90] for x, y in SAMPLE_CENTRES]
    table = write_table(tmp_path / "heads.csv", [*ANGLES, "x0", "y0", "x1", "y1"], rows)
    by_name, in_jax = (
        hpe_jax.evaluate(model, f"csv:{table}", angles="yaw_first")
        for model in ("compact360", load_model("compact360"))
    )
    assert_allclose(figures(by_name), figures(in_jax), atol=0.01)
