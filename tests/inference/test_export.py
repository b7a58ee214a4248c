import numpy as np
import pytest
from fakes import SAMPLE
from flax import nnx

import hpe_jax
from hpe_jax import rotations
from hpe_jax.cli import main
from hpe_jax.inference.export import onnx_file as export
from hpe_jax.inference.export.samples import sample_batch
from hpe_jax.io.pictures import as_picture
from hpe_jax.models import SixDRepNetConfig
from hpe_jax.weights import Model, ModelConfig, PictureInput, load_model, save_model

pytest.importorskip("jax2onnx")


def session(path):
    import onnxruntime

    return onnxruntime.InferenceSession(path)


def test_an_int8_file_reads_any_number_of_crops_as_jax_does(tmp_path):
    assert main(["export", "compact360", "--int8", "--out", str(tmp_path / "m.onnx")]) == 0
    onnx, model = session(tmp_path / "m.onnx"), hpe_jax.load().model
    assert onnx.get_modelmeta().custom_metadata_map["crop_scale"] == "2.0"
    picture = as_picture(SAMPLE)[88:312:2]
    crops = np.stack([picture[:, x : x + 224 : 2] for x in (88, 368, 648)])
    for images in (crops, crops[:1]):
        poses, sides = onnx.run(["rotation", "side"], {"images": images})
        wanted = model.predict({"images": images})
        assert np.degrees(rotations.geodesic_distance(poses, wanted["rotation"])).max() < 2
        assert np.abs(sides - wanted["side"]).max() < 0.02


@pytest.mark.parametrize("output", ["9d", "euler"])
def test_other_kinds_of_output_are_exported(tmp_path, output):
    config = ModelConfig(SixDRepNetConfig("resnet18", output), PictureInput(image_size=32))
    save_model(Model(config, config.build(nnx.Rngs(0))), tmp_path / "model")
    assert export.export_onnx(tmp_path / "model", tmp_path / "m.onnx") < 0.01


def test_a_model_with_two_inputs(tmp_path):
    export.export_onnx("gads-hybrid", tmp_path / "m.onnx")
    model = load_model("gads-hybrid")
    batch = {name: array[:3] for name, array in sample_batch(model.config).items()}
    (poses,) = session(tmp_path / "m.onnx").run(None, batch)
    np.testing.assert_allclose(poses, model.rotations(batch), atol=1e-4)


def test_a_file_that_disagrees_with_jax_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_plain_matrix", lambda six, _: rotations.sixd_to_matrix(six).mT)
    with pytest.raises(ValueError, match="was not written"):
        export.export_onnx("gads-68", tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())
