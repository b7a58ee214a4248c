"""Dividing a run's data into what it trains on, validates on and watches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hpe_jax.data.landmarks import has_landmarks
from hpe_jax.evaluation.protocols import Split


@dataclass(frozen=True)
class RunSplits:
    training: list[Split]
    weights: list[float]
    """Each training source's share of a batch."""
    validation: list[Split]
    watched: list[Split]
    """Scored and logged, but never used to choose a model."""

    def describe(self) -> list[dict[str, Any]]:
        """The training data, as a run and its model record it."""
        return [
            {
                "name": samples.name,
                "protocol": protocol.name,
                "samples": len(samples),
                "digest": samples.digest(),
                "dataset": samples.identity,
                "landmarks": samples.landmark_origin,
                "teacher": samples.teacher,
                "terms": samples.terms,
            }
            for samples, protocol in self.training
        ]


def hold_out(
    splits: Sequence[Split], fraction: float, mix: Sequence[float] | None, watched: Sequence[Split]
) -> RunSplits:
    """Hold out `fraction` of each source's groups: at least one, but never the only one.

    Only true labels are validated on, so a source without them is trained on whole.
    """
    training, validation = [], []
    for samples, protocol in splits:
        if samples.landmark_origin and not (usable := has_landmarks(samples)).all():
            if not usable.any():
                raise ValueError(
                    f"{samples.source}: no sample has usable 3D landmarks; see --landmarks"
                )
            samples = samples.select(usable).with_note(
                f"skipped {(~usable).sum()} samples without landmarks"
            )
        kept, held = samples.split_by_group(
            fraction if samples.has_poses and not samples.teacher else 0
        )
        training.append(Split(kept, protocol))
        if len(held):
            validation.append(Split(held, protocol))
    weights = [len(split.samples) for split in training] if mix is None else mix
    if len(weights) != len(splits) or not all(0 < weight < math.inf for weight in weights):
        raise ValueError(
            f"--mix needs one positive weight for each of the {len(splits)} data sources"
        )
    return RunSplits(
        training, [weight / sum(weights) for weight in weights], validation, list(watched)
    )
