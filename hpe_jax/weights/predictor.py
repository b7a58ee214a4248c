"""A trained model as the estimator sees it, whether JAX or ONNX Runtime runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.geometry.crop import CropRule, crop_transform, warp

if TYPE_CHECKING:
    from hpe_jax.weights.model import Model


@dataclass(frozen=True)
class Usage:
    """How a model's inputs are prepared, and what it can do. An ONNX file has it as metadata.

    `Kind`, `PictureInput` and `CompactConfig` describe the fields.
    """

    gives_poses: bool
    locates: bool
    landmarks: LandmarkInput | None = None
    image_size: int | None = None
    crop_scale: float = 1.0
    crop_side: Literal["long", "short"] = "long"
    crop_margins: tuple[float, float, float, float] = (0, 0, 0, 0)
    head_crop: float = 1.0
    face_crop: float | None = None
    views: int = 1
    finds_heads: bool = False
    locator_share: float = 0.0
    verifies: bool = False

    @property
    def role(self) -> Literal["model", "detector", "verifier"]:
        """The argument of `hpe_jax.load` that takes it."""
        return "model" if self.gives_poses else "verifier" if self.verifies else "detector"


Predict = Callable[[dict[str, Any]], dict[str, Any]]
Step = Callable[[Usage, Predict, Any], Any]
"""From a model's usage, its `predict` and arrays, to arrays: in NumPy or JAX, as they come."""


class Predictor(ABC):
    usage: Usage
    batch_sizes: Sequence[int]
    """Any number of crops is read in batches of these sizes."""

    @abstractmethod
    def run(self, step: Step, arrays: Any) -> Any:
        """The result of `step`."""

    @abstractmethod
    def in_jax(self) -> "Model":
        """The same model with its Flax module and its weights."""

    def predict(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Every output of its kind."""
        return self.run(_prediction, batch)

    def rotations(self, batch: dict[str, Any]) -> Any:
        """(batch, 3, 3) poses, as seen along the viewing ray."""
        return self.run(_rotations, batch)

    @property
    def image_size(self) -> int:
        assert self.usage.image_size
        return self.usage.image_size

    def crops_from(self, boxes: np.ndarray, clockwise_deg: np.ndarray | float = 0.0) -> np.ndarray:
        """The crop transforms that the model's rule gives these boxes."""
        rule = CropRule(self.usage.crop_scale, self.usage.crop_side, self.usage.crop_margins)
        return crop_transform(*rule.squares(boxes), self.image_size, clockwise_deg)

    def crops(self, picture: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """The crops themselves."""
        return np.stack([warp(picture, each, self.image_size) for each in self.crops_from(boxes)])


def _prediction(_: Usage, predict: Predict, batch: dict[str, Any]) -> dict[str, Any]:
    return predict(batch)


def _rotations(_: Usage, predict: Predict, batch: dict[str, Any]) -> Any:
    return predict(batch)["rotation"]
