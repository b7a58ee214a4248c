"""What can be scored: a model, or a table of anyone's predictions."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import jax
import numpy as np
from flax import nnx

from hpe_jax.data.landmarks import OWN
from hpe_jax.data.matching import match_rows
from hpe_jax.evaluation.located import detected
from hpe_jax.evaluation.metrics import Errors, pose_errors, summarise
from hpe_jax.evaluation.predict import errors_on, predict, with_inputs
from hpe_jax.evaluation.protocols import Split, find_protocol
from hpe_jax.evaluation.selection import Selection
from hpe_jax.evaluation.stress import STRESSES
from hpe_jax.inference import Estimator
from hpe_jax.io.box_tables import boxes_in
from hpe_jax.io.cache import readable
from hpe_jax.io.json_lines import read_json_lines
from hpe_jax.io.pose_tables import poses_in, read_pose_table
from hpe_jax.io.tables import Table
from hpe_jax.io.urls import as_path, is_file, is_folder
from hpe_jax.kinds.own_network import OwnNetwork
from hpe_jax.weights import Model, ModelConfig, PictureInput, load_model
from hpe_jax.weights.folder import RUN_LOG, load_config
from hpe_jax.weights.names import is_bundled
from hpe_jax.weights.opening import open_model, runs_in_onnx
from hpe_jax.weights.predictor import Predictor

Scorable = str | os.PathLike[str] | Model | Estimator | nnx.Module
Frame = Literal["camera", "ray"]


@dataclass(frozen=True)
class Scored:
    """One model's predictions for all samples, one split after the other. Missed ones are NaN."""

    name: str
    predicted: np.ndarray
    errors: Errors
    notes: list[str]
    """What a reader of the figures must know."""
    landmarks: str | None = None
    log: list[dict[str, Any]] = field(default_factory=list)
    """The metrics of the run that made the model."""
    folds: list[dict[str, Any]] = field(default_factory=list)
    """In cross-validation, the figures of each run."""
    stress: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The figures under each stress, if they were asked for."""


def open_entry(entry: Scorable, network: nnx.Module | None = None) -> Model | Table:
    if isinstance(entry, Estimator):
        return entry.model
    if isinstance(entry, Model):
        return entry
    if isinstance(entry, nnx.Module):
        return Model(ModelConfig(OwnNetwork(type(entry).__name__), PictureInput()), entry)
    is_csv = as_path(entry).suffix.lower() == ".csv"
    if not is_bundled(entry) and not is_folder(entry) and (is_file(entry) or is_csv):
        return read_pose_table(readable(entry))
    is_own = isinstance(load_config(entry).network, OwnNetwork)
    return load_model(entry, network if is_own else None)


def in_onnx(entry: Scorable) -> Predictor | None:
    """A bundled model in ONNX Runtime, where that is what `hpe predict` would run."""
    is_quicker = is_bundled(entry) and runs_in_onnx(str(entry)) and jax.device_count() == 1
    return open_model(str(entry)) if is_quicker else None


def name_of(entry: Scorable) -> str:
    if isinstance(entry, str | os.PathLike):
        return os.fspath(entry)
    model = entry.model if isinstance(entry, Estimator) else entry
    return (
        model.config.training.get("recipe", "model")
        if isinstance(model, Model)
        else type(model).__name__
    )


def score_model(
    name: str,
    model: Model,
    graph: Predictor | None,
    splits: Sequence[Split],
    selection: Selection,
    batch_size: int,
    finders: dict[str, Any],
) -> Scored:
    """With `finders`, an estimator's detector and verifier, no box is given."""
    if (role := model.usage.role) != "model":
        raise ValueError(f"{name}: is a {role}; score it with --detect --{role} {name}")
    predicted, notes, origin = [], [], None
    for split in splits:
        samples = split.samples
        if finders:
            poses, others = detected(Estimator(graph or model, **finders), samples)
            predicted.append(samples["ray"] @ poses)
            notes.append(
                f"no boxes were given for {samples.source}: the missed heads were not found, "
                f"and {others} other finds match no label"
            )
        else:
            split = with_inputs(split, model.config, selection.landmarks)
            predicted.append(predict(model, split, batch_size, graph))
            origin = split.samples.landmark_origin
    if origin == OWN:
        notes.append(
            "an oracle figure: the landmarks are the dataset's own, made together with its poses, "
            "so it is not comparable with figures on detected landmarks or on pictures"
        )
    if seen := sum(_seen_in_training(model.config.training, split) for split in splits):
        notes.append(f"the model was trained or validated on {seen} of these samples")
    log = [] if is_bundled(name) else read_json_lines(readable(as_path(name) / RUN_LOG))
    return Scored(name, np.concatenate(predicted), errors_on(splits, predicted), notes, origin, log)


def with_stress(
    scored: Scored, splits: Sequence[Split], score: Callable[[list[Split]], Scored]
) -> Scored:
    """Also scored under each stress; `change` is the mean angle to the plain predictions."""
    if (scored.landmarks or "").startswith("file"):
        raise ValueError("--stress does not apply to landmarks from files, which cannot follow it")
    if not all(split.samples.has_pictures for split in splits):
        raise ValueError("--stress needs pictures, and this data has none")
    figures = {}
    for name, stressed in STRESSES.items():
        harder = [split._replace(samples=stressed(split.samples)) for split in splits]
        result = score(harder)
        # In the head's own frame, which a turn of the picture leaves as it is.
        plain, changed = (
            np.concatenate([part.samples["rotation"] for part in parts]).mT @ each.predicted
            for parts, each in ((splits, scored), (harder, result))
        )
        change = summarise(pose_errors(changed, plain, frontal=False))["geodesic"]
        figures[name] = summarise(result.errors) | {"change": change}
    return replace(scored, stress=figures)


def score_table(
    name: str, table: Table, splits: Sequence[Split], selection: Selection, frame: Frame
) -> Scored:
    # Matching against whole datasets keeps a base name from looking unique when it is not.
    wholes = [split.samples.whole() for split in splits]
    files = [file for whole in wholes for file in whole["file"]]
    boxes = np.concatenate([whole["box"] for whole in wholes])
    # A row without a pose says only that the head was missed, and needs no box.
    poses, row_files, row_boxes = (
        poses_in(table, selection.angles),
        table.text("file"),
        boxes_in(table),
    )
    given = np.flatnonzero(~np.isnan(poses[:, 0, 0]))
    matches = match_rows(
        files,
        boxes,
        [row_files[row] for row in given],
        row_boxes[given],
        lambda row: table.where(given[row]),
    )
    if (matches < 0).all():
        raise ValueError(
            f"{table.path}: no row with a pose names a picture of the data, such as {files[0]}"
        )
    per_whole = np.split(np.append(given, -1)[matches], np.cumsum([len(whole) for whole in wholes]))
    rows = [part[split.samples.rows] for part, split in zip(per_whole, splits, strict=False)]

    def read_as(poses: np.ndarray, frame: Frame) -> Scored:
        padded = np.concatenate([poses, np.full((1, 3, 3), np.nan, poses.dtype)])
        predicted = [
            split.samples["ray"] @ padded[part] if frame == "ray" else padded[part]
            for split, part in zip(splits, rows, strict=True)
        ]
        return Scored(name, np.concatenate(predicted), errors_on(splits, predicted), [])

    scored = read_as(poses, frame)
    if stray := len(given) - int((matches >= 0).sum()):
        scored.notes.append(f"{stray} rows are for no head of the data, and were ignored")
    other: Frame = "ray" if frame == "camera" else "camera"
    ours, theirs = (summarise(s.errors)["geodesic"] or 0 for s in (scored, read_as(poses, other)))
    if theirs < 0.9 * ours:
        scored.notes.append(
            f"the geodesic error falls to {theirs:.2f}° if the table is read with --frame {other}"
        )
    return scored


def _seen_in_training(training: dict[str, Any], split: Split) -> int:
    whole, seen = split.samples.whole(), np.zeros(len(split.samples), bool)
    while training:
        for source in training.get("data", []):
            protocol = find_protocol(source.get("protocol", ""))
            if protocol and protocol.train and source.get("dataset") == whole.identity:
                seen |= np.isin(split.samples.rows, protocol.train(whole).rows)
        training = training.get("init", {})
    return int(seen.sum())
