"""The named recipes: the published ones, and those of the bundled models."""

from dataclasses import replace

from hpe_jax.data.augmentation import (
    GeometricAugmentation,
    LandmarkAugmentation,
    LocatingAugmentation,
)
from hpe_jax.data.occluders import OccluderAugmentation
from hpe_jax.data.photometric import PhotometricAugmentation
from hpe_jax.models import (
    CompactConfig,
    DetectorConfig,
    GADSConfig,
    SixDRepNetConfig,
    VerifierConfig,
)
from hpe_jax.training.optimizer import Optimizer
from hpe_jax.training.recipe import Fitting, Recipe, Running
from hpe_jax.weights import PictureInput

# The sections' other defaults are 6DRepNet's published settings too.
_SIXDREPNET = Recipe(
    "6drepnet",
    SixDRepNetConfig(),
    PictureInput(crop="published"),
    GeometricAugmentation(zoom=0.05, shift=0.05),
    optimizer=Optimizer(average_decay=0),
)
_GADS = Recipe(
    "gads",
    GADSConfig(max_before_activation=False),
    picture=None,
    geometric=GeometricAugmentation(flip=0, rotate=0, zoom=0, shift=0),
    photometric=None,
    landmark=LandmarkAugmentation(),
    optimizer=Optimizer(learning_rate=1e-3, drop_epochs=(60, 120), average_decay=0),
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
    average_decay=0.999,
    clip_norm=1.0,
)
_COMPACT360 = Recipe(
    "compact360",
    CompactConfig("resnet18-blur", face_crop=0.92, views=1),
    PictureInput(image_size=88, crop_scale=1.65, brighten=True),
    # With less zoom, a network reads yaw from the face's width in the crop, and so needs the true
    # size of the head.
    GeometricAugmentation(rotate=0.8, rotate_deg=20, zoom=0.18, shift=0.08),
    PhotometricAugmentation(
        occlusion=0.12,
        blur=0.12,
        brightness=0.12,
        contrast=0.3,
        rgb_shift=0.05,
        grey=0.15,
        grain=0.2,
        distant=0.15,
        dark=0.06,
        shading=0.25,
    ),
    locating=LocatingAugmentation(loose=0.27, upturned=0.6, stray=0.03, paired=0.5, upright=True),
    occluders=OccluderAugmentation(masks=0.07, sunglasses=0.05, hands=0.06),
    optimizer=Optimizer(
        1.7e-3, "one-cycle", clip_norm=1, warmup=0.05, weight_decay=0.05, average_decay=0.998
    ),
    fitting=Fitting(steps=5500, batch_size=48, validation_fraction=0, validate_every=1000),
)

RECIPES = {
    recipe.name: recipe
    for recipe in (
        _SIXDREPNET,
        # It differs only in the data that it is meant for: CMU Panoptic beside 300W-LP.
        replace(_SIXDREPNET, name="6drepnet360"),
        _GADS,
        replace(
            _GADS,
            name="gads-hybrid",
            picture=PictureInput(image_size=64),
            photometric=PhotometricAugmentation(0, 0, 0, 0, 0),
        ),
        # The bundled models. docs/models.md has their commands, times and scores.
        _COMPACT360,
        # compact360 locates heads for it, so it spends little of its training on loose crops.
        replace(_COMPACT360, name="large360").replace(
            backbone="dinov2-small",
            stages=9,
            views=2,
            finds_heads=False,
            image_size=112,
            zoom=0.16,
            shift=0.06,
            shading=0.2,
            loose=0.05,
            upturned=0.1,
            stray=0.01,
            paired=0,
            learning_rate=6e-5,
            outer_rate=10,
            layer_decay=0.88,
            average_decay=0.995,
            steps=3000,
            batch_size=32,
        ),
        Recipe(
            "head-detector",
            DetectorConfig(),
            PictureInput(image_size=80),
            GeometricAugmentation(rotate=0.35, rotate_deg=180, zoom=0.1, shift=0.35),
            PhotometricAugmentation(
                occlusion=0,
                blur=0.15,
                brightness=0.08,
                contrast=0.3,
                rgb_shift=0.06,
                grey=0.2,
                grain=0.35,
                shading=0.15,
            ),
            occluders=OccluderAugmentation(masks=0.2, sunglasses=0.12, hands=0.08),
            optimizer=Optimizer(5e-3, "one-cycle", clip_norm=5, warmup=0.05, weight_decay=0.05),
            fitting=Fitting(pretrained="none", steps=6500, batch_size=64, validation_fraction=0),
        ),
        Recipe(
            "head-verifier",
            VerifierConfig(),
            PictureInput(image_size=96, crop_scale=2, brighten=True),
            GeometricAugmentation(rotate=0.3, rotate_deg=45, zoom=0.3, shift=0.08),
            _COMPACT360.photometric,
            locating=LocatingAugmentation(upturned=0.25, stray=0.08),
            occluders=OccluderAugmentation(masks=0.12, sunglasses=0.06, hands=0.06),
            optimizer=Optimizer(
                5e-4, "one-cycle", clip_norm=2, warmup=0.05, weight_decay=0.05, average_decay=0.995
            ),
            fitting=Fitting(steps=3000, batch_size=64, validation_fraction=0),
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
