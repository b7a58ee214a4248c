"""The manual's examples for experiment trackers, with nothing sent anywhere."""

import re
from pathlib import Path

import pytest

from hpe_jax.io.json_lines import read_json_lines

PAGE = Path(__file__).parents[2] / "docs/scale.md"
OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
}


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    """Gives the example's names, and the losses in its run's own log."""
    monkeypatch.chdir(tmp_path)
    folders = {f"WANDB_{name}_DIR": tmp_path for name in ("CACHE", "CONFIG", "DATA")}
    for name, value in (OFFLINE | folders | {"MLFLOW_TRACKING_URI": tmp_path / "mlruns"}).items():
        monkeypatch.setenv(name, str(value))

    def run(tracker):
        pytest.importorskip(tracker)
        exec(
            re.search(f"```python\n(import {tracker}.*?)```", PAGE.read_text(), re.S)[1],
            names := {},
        )
        rows = read_json_lines(tmp_path / "runs" / tracker / "metrics.jsonl")
        assert rows[-1]["step"] == 100
        return names, {row["step"]: row["loss"] for row in rows}

    return run


def test_weights_and_biases(run_example):
    names, losses = run_example("wandb")
    names["wandb"].teardown()
    (record,) = Path("wandb").glob("offline-run-*/*.wandb")
    assert all(repr(loss).encode() in record.read_bytes() for loss in losses.values())


def test_mlflow(run_example):
    names, losses = run_example("mlflow")
    run = names["mlflow"].last_active_run().info.run_id
    history = names["mlflow"].MlflowClient().get_metric_history(run, "loss")
    assert {entry.step: entry.value for entry in history} == losses
