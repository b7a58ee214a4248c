"""Figures from the 6DRepNet360 paper, by the protocol that they belong beside."""

from collections.abc import Sequence
from typing import Any

from hpe_jax.evaluation.protocols import Split

SOURCE = "Hempel, Abdelrahman and Al-Hamadi, IEEE TIP 2024"

# By protocol: the datasets and the sample count, where it is fixed, that the figures are for.
_FIGURES: dict[str, tuple[set[str], int | None, list[dict[str, Any]]]] = {
    "6drepnet": (
        {"aflw2000"},
        1969,
        [
            {
                "model": "6DRepNet, ResNet-50",
                "mae": 3.61,
                "yaw": 3.27,
                "pitch": 4.58,
                "roll": 2.98,
                "maev": 4.52,
            },
            {"model": "6DRepNet, ResNet-18", "mae": 3.75, "yaw": 3.18, "pitch": 4.81, "roll": 3.26},
            {
                "model": "6DRepNet360",
                "mae": 4.26,
                "yaw": 3.73,
                "pitch": 5.52,
                "roll": 3.53,
                "maev": 5.31,
            },
        ],
    ),
    "biwi-subset": (
        {"biwi"},
        13219,
        [
            {"model": "6DRepNet, ResNet-50", "mae": 3.78, "maev": 5.32},
            {"model": "6DRepNet, ResNet-18", "mae": 3.99},
            {"model": "6DRepNet360", "mae": 3.39, "maev": 4.85},
        ],
    ),
    "biwi-70-30": (
        {"biwi"},
        None,
        [{"model": "6DRepNet, on its own unseeded split, uncalibrated", "mae": 2.47, "maev": 3.52}],
    ),
    "random-70-30": (
        {"panoptic", "300w_lp"},
        None,
        [{"model": "6DRepNet360, on its own random split", "mae": 2.66}],
    ),
}


def published_for(splits: Sequence[Split]) -> list[dict[str, Any]]:
    """The figures for the same protocol and data, if there are any."""
    protocol, *others = {split.protocol.name for split in splits}
    if others or protocol not in _FIGURES:
        return []
    datasets, count, figures = _FIGURES[protocol]
    same = {split.samples.name for split in splits} == datasets
    return figures if same and count in (None, sum(len(split.samples) for split in splits)) else []
