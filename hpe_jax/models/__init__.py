"""Networks and losses, as pure Flax NNX modules."""

from hpe_jax.models.backbones.resnet import ResNet
from hpe_jax.models.compact import CompactConfig, CompactNet
from hpe_jax.models.deep_set import DeepSet
from hpe_jax.models.detector import DetectorConfig, HeadDetector
from hpe_jax.models.gads import GADS, GADSConfig, GADSHybrid
from hpe_jax.models.geodesic_loss import GeodesicLoss
from hpe_jax.models.gram_schmidt import GramSchmidt
from hpe_jax.models.group_attention import GroupAttention
from hpe_jax.models.sixdrepnet import SixDRepNet, SixDRepNetConfig
from hpe_jax.models.verifier import HeadVerifier, VerifierConfig

__all__ = [
    "GADS",
    "CompactConfig",
    "CompactNet",
    "DeepSet",
    "DetectorConfig",
    "GADSConfig",
    "GADSHybrid",
    "GeodesicLoss",
    "GramSchmidt",
    "GroupAttention",
    "HeadDetector",
    "HeadVerifier",
    "ResNet",
    "SixDRepNet",
    "SixDRepNetConfig",
    "VerifierConfig",
]
