"""Figures from the 6DRepNet360 and GADS papers, by the protocols that they belong beside."""

from collections.abc import Sequence
from typing import Any

from hpe_jax.evaluation.protocols import Split

_SIXDREPNET = {"source": "Hempel, Abdelrahman and Al-Hamadi, IEEE TIP 2024"}
_GADS = {"source": "Velayuthan et al., GADS: A Super Lightweight Model for Head Pose Estimation"}


def _sixdrepnet(model: str, **figures: float) -> dict[str, Any]:
    return {"model": model, **figures, **_SIXDREPNET}


def _gads(where: str, plain: float, hybrid: float) -> list[dict[str, Any]]:
    figures = {"GADS": plain, "GADS-Hybrid": hybrid}
    return [{"model": f"{name}, {where}", "mae": mae, **_GADS} for name, mae in figures.items()]


_GADS_ON_AFLW2000 = _gads("on the 1,869 faces that FAN found", 5.30, 5.38)
_GADS_ON_BIWI = _gads("on FAN's landmarks in 14,954 frames", 3.90, 4.29)

# By protocol: the datasets and the sample count, where it is fixed, that the figures go beside.
_FIGURES: dict[str, tuple[set[str], int | None, list[dict[str, Any]]]] = {
    "clean": ({"aflw2000"}, 1969, _GADS_ON_AFLW2000),
    "6drepnet": (
        {"aflw2000"},
        1969,
        [
            _sixdrepnet(
                "6DRepNet, ResNet-50", mae=3.61, yaw=3.27, pitch=4.58, roll=2.98, maev=4.52
            ),
            _sixdrepnet("6DRepNet, ResNet-18", mae=3.75, yaw=3.18, pitch=4.81, roll=3.26),
            _sixdrepnet("6DRepNet360", mae=4.26, yaw=3.73, pitch=5.52, roll=3.53, maev=5.31),
            *_GADS_ON_AFLW2000,
        ],
    ),
    "biwi-calibrated": ({"biwi"}, 15678, _GADS_ON_BIWI),
    "biwi-subset": (
        {"biwi"},
        13219,
        [
            _sixdrepnet("6DRepNet, ResNet-50", mae=3.78, maev=5.32),
            _sixdrepnet("6DRepNet, ResNet-18", mae=3.99),
            _sixdrepnet("6DRepNet360", mae=3.39, maev=4.85),
            *_GADS_ON_BIWI,
        ],
    ),
    "biwi-70-30": (
        {"biwi"},
        None,
        [
            _sixdrepnet("6DRepNet, on its own unseeded split, uncalibrated", mae=2.47, maev=3.52),
            *_gads("on its own split", 3.75, 3.46),
        ],
    ),
    "random-70-30": (
        {"panoptic", "300w_lp"},
        None,
        [_sixdrepnet("6DRepNet360, on its own random split", mae=2.66)],
    ),
}


def published_for(splits: Sequence[Split], *, oracle: bool) -> list[dict[str, Any]]:
    """The figures for the same protocol and data, if there are any.

    GADS's are on detected landmarks, so they never go beside `oracle` figures alone.
    """
    protocol, *others = {split.protocol.name for split in splits}
    if others or protocol not in _FIGURES:
        return []
    datasets, count, figures = _FIGURES[protocol]
    same = {split.samples.name for split in splits} == datasets
    if not same or count not in (None, sum(len(split.samples) for split in splits)):
        return []
    return [dict(row) for row in figures if not (oracle and row["source"] == _GADS["source"])]
