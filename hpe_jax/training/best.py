"""Choosing the model that a run keeps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpe_jax.data.devices import on_primary
from hpe_jax.evaluation.metrics import summarise
from hpe_jax.evaluation.predict import errors_on, predict
from hpe_jax.evaluation.protocols import Split
from hpe_jax.training.plan import Plan
from hpe_jax.weights import Model, save_model
from hpe_jax.weights.tensors import Tensors

_LOGGED = ("geodesic", "mae", "yaw", "pitch", "roll", "maev")


class Best:
    """Scores weights, and remembers the best on the validation data until they are saved."""

    def __init__(self, plan: Plan, model: Model) -> None:
        self.score = math.inf
        self._plan, self._model = plan, model
        self._unsaved: Model | None = None

    def consider(self, step: int, tensors: Tensors) -> dict[str, Any]:
        """The figures to log."""
        model, splits = self._model.holding(tensors), self._plan.splits
        figures = self._figures(model, "val", splits.validation)
        figures |= self._figures(model, "eval", splits.watched)
        score = figures.get("val_geodesic")
        # Without validation data, the newest is the best.
        if not splits.validation or (score is not None and score < self.score):
            self.score = self.score if score is None else score
            origin = model.config.training | {"step": step, "val_geodesic": score}
            # A copy, since the next step reuses this memory.
            copy = {name: np.array(tensor) for name, tensor in tensors.items()}
            self._unsaved = Model(replace(model.config, training=origin), model.abstract, copy)
        return figures

    def save(self, folder: Path) -> None:
        model, self._unsaved = self._unsaved, None
        on_primary(lambda: save_model(model, folder) if model else None)

    def _figures(self, model: Model, prefix: str, splits: Sequence[Split]) -> dict[str, Any]:
        if not splits:
            return {}
        size = self._plan.recipe.fitting.batch_size
        scores = summarise(errors_on(splits, [predict(model, split, size) for split in splits]))
        return {f"{prefix}_{name}": scores[name] for name in _LOGGED}
