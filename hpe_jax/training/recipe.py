"""A recipe: a network, a loss, a data transform and an optimiser, with every setting named."""

from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from difflib import get_close_matches
from typing import Any, Literal, Self

from hpe_jax.data.augmentation import (
    Augmentation,
    GeometricAugmentation,
    LandmarkAugmentation,
    LocatingAugmentation,
)
from hpe_jax.data.occluders import OccluderAugmentation
from hpe_jax.data.photometric import PhotometricAugmentation
from hpe_jax.io.settings import Count, Fraction, Whole, changed
from hpe_jax.kinds import KINDS, Kind, architecture_of
from hpe_jax.models.losses import Loss
from hpe_jax.training.optimizer import Optimizer
from hpe_jax.weights import PictureInput


@dataclass(frozen=True)
class Fitting:
    """What is minimised, and for how long."""

    loss: Loss = "geodesic"
    """MSE and L1 compare in the output's own representation; 6D is compared as a matrix."""
    pretrained: str = "imagenet"
    """The backbone's first weights: imagenet (its makers'), none, a file of them, or a model."""
    frozen: tuple[str, ...] = ()
    """Layers that keep their first weights, such as backbone.layer1."""
    epochs: Count = 80
    """Passes over the training samples."""
    steps: Count | None = None
    """The run's length in steps, in place of epochs."""
    batch_size: Count = 80
    """Samples a step, over all devices together."""
    seed: Whole = 0
    """Decides the first weights, the order of samples and their augmentation."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """What the network computes in. Auto is bfloat16 on a GPU or TPU, and float32 on a CPU."""
    batch_norm: Literal["global", "per-device"] = "global"
    """Whether BatchNorm sees the whole batch, or each device's part, which needs no exchange."""
    validation_fraction: Fraction = 0.05
    """The share of photos or videos held out to choose the best model. At 0, the last is kept."""
    validate_every: Count | None = None
    """Steps between validations; by default, an epoch."""


@dataclass(frozen=True)
class Running:
    """Settings that leave the weights as they are, and may change when a run resumes."""

    log_every: Count = 50
    """Steps between lines of metrics.jsonl."""
    checkpoint_every: Count = 500
    """Steps between checkpoints. A single host also saves at the first log after five minutes."""
    workers: Whole = 0
    """Processes that load batches. At 0, threads do."""
    keep_pictures: Literal["auto", "host", "memory", "device"] = "auto"
    """Memory and device keep them decoded. Auto is device if an accelerator has room, or host."""
    profile: bool = False
    """Write a JAX trace of ten steps, after the first five, into RUN/tensorboard."""


@dataclass(frozen=True)
class Recipe:
    """The settings of all sections have distinct names, which are the flags of `hpe train`."""

    name: str
    network: Any
    """The `Settings` of a kind of model."""
    picture: PictureInput | None = PictureInput()
    geometric: GeometricAugmentation = GeometricAugmentation()
    photometric: PhotometricAugmentation | None = PhotometricAugmentation()
    landmark: LandmarkAugmentation | None = None
    locating: LocatingAugmentation | None = None
    optimizer: Optimizer = Optimizer()
    fitting: Fitting = Fitting()
    running: Running = Running()
    occluders: OccluderAugmentation | None = None
    weights: Any = None
    """The kind's `Weights`; by default, its own."""

    def __post_init__(self) -> None:
        if type(self.weights) is not self.kind.Weights:
            object.__setattr__(self, "weights", self.kind.Weights())
        if self.picture and self.landmark and (self.landmark.tumble or self.landmark.tilt_deg):
            raise ValueError(
                "tumble and tilt_deg turn the landmarks, which a picture cannot follow"
            )

    @property
    def kind(self) -> type[Kind]:
        return KINDS[architecture_of(self.network)]

    @property
    def augmentation(self) -> Augmentation:
        locating = self.locating or LocatingAugmentation()
        return Augmentation(
            self.geometric, self.photometric, self.landmark, locating, self.occluders
        )

    def sections(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if is_dataclass(value)}

    def settings(self) -> dict[str, Any]:
        """Every setting, by name."""
        return {k: v for section in self.sections().values() for k, v in asdict(section).items()}

    def as_first_defined(self, defaults: dict[str, Any]) -> Self:
        """With the settings that it had in an earlier release. One that is new since is off."""
        off = {f.name: f.default for section in self.sections().values() for f in fields(section)}
        # How a run was logged and loaded is no part of it.
        kept = {"class_name", *asdict(self.running)}
        return self.replace(**{k: defaults.get(k, off[k]) for k in off if k not in kept})

    def replace(self, **changes: Any) -> Self:
        """This recipe with some settings changed, and all of them checked."""
        known = self.settings()
        for name in changes.keys() - known.keys():
            hint = "".join(f"; did you mean {m}?" for m in get_close_matches(name, known, 1))
            raise ValueError(f"recipe {self.name} has no setting {name}{hint}")
        sections = {
            name: changed(
                section, {k: changes[k] for k in asdict(section) if k in changes}, self.name
            )
            for name, section in self.sections().items()
        }
        return replace(self, **sections)
