"""Property tests for code that handles rotations. They need the `testing` extra.

Hypothesis strategies draw the inputs that break such code, and the `check_` functions try a whole
set of laws on your own functions:

    def test_my_distance():
        testing.check_metric_axioms(my_distance)
"""

from hpe_jax.testing.laws import (
    check_finite_gradients,
    check_group_laws,
    check_metric_axioms,
    check_round_trip,
)
from hpe_jax.testing.strategies import (
    euler_angles,
    quaternions,
    rotation_matrices,
    rotation_vectors,
    sixd_vectors,
)

__all__ = [
    "check_finite_gradients",
    "check_group_laws",
    "check_metric_axioms",
    "check_round_trip",
    "euler_angles",
    "quaternions",
    "rotation_matrices",
    "rotation_vectors",
    "sixd_vectors",
]
