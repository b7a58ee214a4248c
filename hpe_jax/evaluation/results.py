"""An evaluation's results, as `metrics.json` and `predictions.csv` hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpe_jax import rotations
from hpe_jax.data.landmarks import OWN
from hpe_jax.evaluation.bootstrap import intervals
from hpe_jax.evaluation.entries import Scored
from hpe_jax.evaluation.metrics import Errors, scoring_angles, summarise
from hpe_jax.evaluation.protocols import Split
from hpe_jax.evaluation.published import published_for
from hpe_jax.evaluation.repeats import over_seeds
from hpe_jax.io.pose_tables import ANGLES, BOX, QUATERNION
from hpe_jax.io.tables import format_rows


@dataclass(frozen=True)
class Results:
    """Arrays here have a row for every sample, one split after the other."""

    splits: Sequence[Split]
    models: Sequence[Scored]
    seeds: Sequence[list[int]] = ()
    """Sets of models to average, by their indices."""

    def column(self, name: str) -> np.ndarray:
        return np.concatenate([split.samples[name] for split in self.splits])

    @cached_property
    def split_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.splits)), [len(split.samples) for split in self.splits])

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each photo, person or sequence."""
        return (
            np.unique(self.column("group"), return_inverse=True)[1] * len(self.splits)
            + self.split_of
        )

    @cached_property
    def common(self) -> np.ndarray:
        """The samples that every model scored."""
        return np.all([np.isfinite(model.errors["geodesic"]) for model in self.models], 0)

    @cached_property
    def facing(self) -> np.ndarray:
        """Whether the nose points to the camera's side of the head."""
        return np.concatenate(
            [split.samples.seen_rotations()[:, 2, 2] > 0 for split in self.splits]
        )

    def angles(self, matrices: np.ndarray) -> np.ndarray:
        """Yaw, pitch and roll as they are scored."""
        return np.concatenate(
            [
                scoring_angles(matrices[self.split_of == i], split.frontal)
                for i, split in enumerate(self.splits)
            ]
        )

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """The first model's figures at the top level, and every model's under `models`."""
        models = [self._figures(model) for model in self.models]
        data = [
            {
                "source": samples.source,
                "protocol": protocol.name,
                "description": protocol.description,
                "leaks": protocol.leaks,
                "samples": len(samples),
                "groups": len(set(samples["group"])),
                "digest": samples.digest(),
                "notes": list(samples.notes),
            }
            for samples, protocol in self.splits
        ]
        return {
            **models[0],
            "protocol": " + ".join(dict.fromkeys(split.protocol.name for split in self.splits)),
            "leaks": any(split.protocol.leaks for split in self.splits),
            "data": data,
            "published": published_for(
                self.splits, oracle=all(model.landmarks == OWN for model in self.models)
            ),
            "seeds": [
                over_seeds([models[i] for i in runs]) | {"runs": runs} for runs in self.seeds
            ],
            "models": models,
        }

    def predictions(self, model: Scored) -> str:
        """CSV text that `evaluate` reads back to the same scores."""
        true = [f"true_{name}" for name in QUATERNION]
        numbers = [
            self.column("box"),
            rotations.matrix_to_euler(model.predicted, "yaw_first"),
            rotations.matrix_to_quaternion(model.predicted),
            rotations.matrix_to_quaternion(self.column("rotation")),
            *(model.errors[metric] for metric in ("mae", "maev", "geodesic")),
        ]
        rows = zip(self.column("file"), np.column_stack(numbers).tolist(), strict=True)
        header = ["file", *BOX, *ANGLES, *QUATERNION, *true, "mae", "maev", "geodesic"]
        return format_rows([header, *([file, *values] for file, values in rows)])

    def _figures(self, model: Scored) -> dict[str, Any]:
        errors = model.errors
        figures: dict[str, Any] = {
            "model": model.name,
            **summarise(errors),
            "intervals": intervals(errors, self.groups),
            "landmarks": model.landmarks,
            "notes": model.notes,
            "folds": model.folds,
            "stress": model.stress,
            "from_front": summarise(_part(errors, self.facing)),
            "from_behind": summarise(_part(errors, ~self.facing)),
            "by_data": [
                summarise(_part(errors, self.split_of == i)) for i in range(len(self.splits))
            ],
        }
        if len(self.models) > 1:
            groups, shared = self.groups[self.common], _part(errors, self.common)
            first = _part(self.models[0].errors, self.common)
            gaps = {metric: shared[metric] - first[metric] for metric in shared}
            figures["common"] = summarise(shared) | {"intervals": intervals(shared, groups)}
            figures["minus_first"] = summarise(gaps) | {"intervals": intervals(gaps, groups)}
        return figures


def _part(errors: Errors, mask: np.ndarray) -> Errors:
    return {metric: values[mask] for metric, values in errors.items()}
