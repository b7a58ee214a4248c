import jax
import numpy as np
from numpy.testing import assert_allclose

from hpe_jax.models.convolution import convolve, convolve_depthwise


def test_the_quick_form_has_the_plain_ones_values_and_gradients():
    rng = np.random.default_rng(0)
    x, kernel, upstream = (
        rng.normal(size=shape).astype(np.float32)
        for shape in ((2, 7, 8, 4), (3, 3, 1, 4), (2, 4, 4, 4))
    )

    def results(form):
        def both(x, kernel):
            value, backward = jax.vjp(lambda *inputs: form(*inputs, 2), x, kernel)
            return value, *backward(upstream)

        return jax.jit(both)(x, kernel)

    for quick, plain in zip(results(convolve_depthwise), results(convolve), strict=True):
        assert_allclose(quick, plain, atol=1e-5)
