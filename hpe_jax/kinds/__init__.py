"""The kinds of model, by the `architecture` that a model folder names."""

from hpe_jax.kinds.crop_pose import CropPose
from hpe_jax.kinds.head_detection import HeadDetection
from hpe_jax.kinds.head_verification import HeadVerification
from hpe_jax.kinds.kind import Kind
from hpe_jax.kinds.landmark_pose import LandmarkPose
from hpe_jax.kinds.own_network import OwnPose
from hpe_jax.kinds.whole_head import WholeHead

KINDS: dict[str, type[Kind]] = {
    "6drepnet": CropPose,
    "compact": WholeHead,
    "detector": HeadDetection,
    "gads": LandmarkPose,
    "own": OwnPose,
    "verifier": HeadVerification,
}


def architecture_of(network: object) -> str:
    """The name of the kind that has such settings."""
    return next(name for name, kind in KINDS.items() if type(network) is kind.Settings)
