"""The four questions that each kind of model answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from flax import nnx
from flax.typing import Dtype
from jax import Array

from hpe_jax.geometry.clouds import LandmarkInput
from hpe_jax.kinds.picture_input import PictureInput
from hpe_jax.models.losses import PoseLoss
from hpe_jax.models.outputs import Output

if TYPE_CHECKING:
    from hpe_jax.data.augmentation import Augmentation
    from hpe_jax.data.dataset import Dataset

Batch = dict[str, Any]
Arrays = dict[str, Array]
AsMatrix = Callable[[Array, Output], Array]


class Draw(NamedTuple):
    """The samples of a batch, and how they are varied."""

    samples: "Dataset"
    augmentation: "Augmentation"
    rng: np.random.Generator
    rows: slice = slice(None)
    """Only these rows are loaded. They come out as they would in the whole batch."""
    scenes: Sequence["Dataset"] = ()
    """The run's pictures without people."""


@dataclass(frozen=True)
class Kind(ABC):
    """What training, scoring, prediction and export know of a model."""

    Settings: ClassVar[type]
    """A frozen dataclass, whose fields are stored with the model and are flags of `hpe train`."""
    Weights: ClassVar[type]
    """The same, with a `<term>_weight` for each term of the loss."""
    LABELS: ClassVar[frozenset[str]]
    """The columns that it learns from: `rotation`, `head_box` or both."""
    OUTPUTS: ClassVar[tuple[str, ...]]
    """What a prediction holds. A `rotation` is a matrix."""

    settings: Any
    picture: PictureInput | None
    landmarks: LandmarkInput | None

    @abstractmethod
    def network(self, rngs: nnx.Rngs, dtype: Dtype) -> nnx.Module:
        """The network, with random weights."""

    @abstractmethod
    def batch(self, draw: Draw) -> Batch:
        """The labels, any `landmarks`, and uint8 `images` or `draw.augmentation.crops`."""

    @abstractmethod
    def losses(self, network: Any, batch: Batch, pose_loss: PoseLoss) -> Arrays:
        """Each term of the loss by its name, without its weight."""

    @abstractmethod
    def predict(self, network: Any, batch: Batch, as_matrix: AsMatrix) -> Arrays:
        """An array for each of `OUTPUTS`."""

    def inputs(self, batch: Batch) -> list[Array]:
        """The network's arguments."""
        inputs = [batch["landmarks"]] if self.landmarks else []
        return inputs + ([self.picture.normalise(batch["images"])] if self.picture else [])

    def metadata(self) -> dict[str, Any]:
        """What a user of the exported network needs to prepare its inputs."""
        values = self.picture.metadata() if self.picture else {}
        return values | ({"layout": self.landmarks.layout.name} if self.landmarks else {})

    @property
    def gives_poses(self) -> bool:
        return "rotation" in self.OUTPUTS

    @property
    def locates(self) -> bool:
        """Whether a prediction says where the posed head is, so that its crop can be refined."""
        return {"rotation", "centre", "side"} <= set(self.OUTPUTS)
