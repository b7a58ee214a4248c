"""Recipes: a network, a loss, a data transform and an optimiser, with every setting named."""

from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from difflib import get_close_matches
from typing import Any, Literal, Self

from hpe_jax.data.augmentation import (
    Augmentation,
    GeometricAugmentation,
    LandmarkAugmentation,
    LocatingAugmentation,
    PhotometricAugmentation,
)
from hpe_jax.io.settings import Count, Fraction, Whole, changed
from hpe_jax.models import CompactConfig, DetectorConfig, GADSConfig, SixDRepNetConfig
from hpe_jax.models.losses import Loss
from hpe_jax.training.optimizer import Optimizer
from hpe_jax.weights.config import Network, PictureInput


@dataclass(frozen=True)
class Fitting:
    """What is minimised, and for how long."""

    loss: Loss = "geodesic"
    """MSE and L1 compare in the output's own representation; 6D is compared as a matrix."""
    pretrained: str = "imagenet"
    """The backbone's first weights: imagenet, none, or a timm safetensors file."""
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


@dataclass(frozen=True)
class Recipe:
    """The settings of all sections have distinct names, which are the flags of `hpe train`."""

    name: str
    network: Network
    picture: PictureInput | None = PictureInput()
    geometric: GeometricAugmentation = GeometricAugmentation()
    photometric: PhotometricAugmentation | None = PhotometricAugmentation()
    landmark: LandmarkAugmentation | None = None
    locating: LocatingAugmentation | None = None
    optimizer: Optimizer = Optimizer()
    fitting: Fitting = Fitting()
    running: Running = Running()

    def __post_init__(self) -> None:
        if self.picture and self.landmark and (self.landmark.tumble or self.landmark.tilt_deg):
            raise ValueError(
                "tumble and tilt_deg turn the landmarks, which a picture cannot follow"
            )

    @property
    def augmentation(self) -> Augmentation:
        return Augmentation(self.geometric, self.photometric, self.landmark, self.locating)

    def sections(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if is_dataclass(value)}

    def settings(self) -> dict[str, Any]:
        """Every setting, by name."""
        return {k: v for section in self.sections().values() for k, v in asdict(section).items()}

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


_GADS = Recipe(
    "gads",
    GADSConfig(max_before_activation=False),
    picture=None,
    geometric=GeometricAugmentation(flip=0, rotate=0, zoom=0, shift=0),
    photometric=None,
    landmark=LandmarkAugmentation(),
    optimizer=Optimizer(learning_rate=1e-3, drop_epochs=(60, 120)),
    fitting=Fitting(loss="l1", pretrained="none", epochs=150, batch_size=256),
    running=Running(log_every=500, checkpoint_every=5000),
)
_BUNDLED = _GADS.replace(
    normalise="single",
    residual=True,
    activation="gelu",
    max_before_activation=True,
    output="6d",
    loss="geodesic",
    schedule="one-cycle",
    drop_epochs=(),
    learning_rate=5e-3,
    warmup=0.05,
    weight_decay=0.01,
    validate_every=1000,
    flip=0.5,
)

RECIPES = {
    recipe.name: recipe
    for recipe in (
        # The sections' defaults are 6DRepNet's published settings. Its two recipes differ in the
        # data they are meant for: 300W-LP alone, or together with CMU Panoptic.
        Recipe("6drepnet", SixDRepNetConfig()),
        # From behind, the face's box shows little: the crop must take in the whole head.
        Recipe("6drepnet360", SixDRepNetConfig(), PictureInput(crop_scale=2.0)),
        _GADS,
        replace(
            _GADS,
            name="gads-hybrid",
            picture=PictureInput(image_size=64),
            photometric=PhotometricAugmentation(0, 0, 0, 0, 0),
        ),
        # The bundled models. docs/models.md has their commands, times and scores.
        Recipe(
            "compact360",
            CompactConfig(),
            PictureInput(image_size=112, crop_scale=2.0),
            GeometricAugmentation(rotate=0.6, rotate_deg=35, zoom=0.12, shift=0.06),
            PhotometricAugmentation(
                occlusion=0.25,
                blur=0.25,
                brightness=0.15,
                contrast=0.35,
                rgb_shift=0.06,
                grey=0.2,
                grain=0.3,
                distant=0.15,
            ),
            locating=LocatingAugmentation(paired=1),
            optimizer=Optimizer(2e-3, "one-cycle", warmup=0.06, weight_decay=0.05),
            fitting=Fitting(
                # The first layers have the largest maps, so their gradients would cost the most.
                frozen=("backbone.conv1", "backbone.bn1", "backbone.layer1"),
                steps=3000,
                batch_size=48,
                validation_fraction=0.03,
                validate_every=1000,
            ),
        ),
        Recipe(
            "head-detector",
            DetectorConfig(),
            PictureInput(image_size=80),
            GeometricAugmentation(rotate=0.3, rotate_deg=40, zoom=0.1, shift=0.35),
            PhotometricAugmentation(
                occlusion=0,
                blur=0.15,
                brightness=0.15,
                contrast=0.4,
                rgb_shift=0.06,
                grey=0.2,
                grain=0.3,
            ),
            optimizer=Optimizer(5e-3, "one-cycle", warmup=0.05, weight_decay=0.05),
            fitting=Fitting(pretrained="none", steps=6500, batch_size=64, validation_fraction=0),
        ),
        replace(_BUNDLED, name="gads-68").replace(
            layout="68-wide",
            steps=12_000,
            tumble=0.6,
            tilt_deg=10,
            stretch=0.08,
            depth_scale=0.4,
            noise=0.08,
        ),
        replace(
            _BUNDLED,
            name="gads-hybrid-68",
            picture=PictureInput(image_size=64),
            photometric=PhotometricAugmentation(0.5),
        ).replace(
            layout="68-wide",
            steps=1800,
            batch_size=64,
            learning_rate=4e-3,
            validate_every=600,
            rotate=0.5,
            zoom=0.15,
            shift=0.08,
            stretch=0.05,
            depth_scale=0.15,
            noise=0.03,
        ),
        replace(_BUNDLED, name="gads-mesh").replace(
            layout="mesh",
            steps=4000,
            rotate=0.5,
            tilt_deg=5,
            stretch=0.05,
            depth_scale=0.15,
            noise=0.02,
        ),
    )
}


def find_recipe(name: str) -> Recipe:
    if name.lower() not in RECIPES:
        raise ValueError(f"unknown recipe {name!r}: choose from {', '.join(RECIPES)}")
    return RECIPES[name.lower()]
