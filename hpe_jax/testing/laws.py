"""Sets of laws to try on your own functions.

Each check calls the functions on single rotations as NumPy arrays, so all but the check of
gradients also serve code outside JAX. A broken law raises an `AssertionError` that names it, with
the simplest inputs that Hypothesis finds. Further keywords are Hypothesis's settings, such as
`max_examples`.
"""

from collections.abc import Callable
from typing import Any

import hypothesis
import jax
import numpy as np
from hypothesis import strategies as st

from hpe_jax.testing.strategies import Arrays, rotation_matrices

Function = Callable[..., Any]

_MATRICES = rotation_matrices()


def check_round_trip(
    from_matrix: Function,
    to_matrix: Function,
    matrices: Arrays = _MATRICES,
    *,
    atol: float = 1e-5,
    **settings: Any,
) -> None:
    """`to_matrix(from_matrix(R))` is `R`."""

    def law(matrix: np.ndarray) -> None:
        _same("the round trip gives the matrix back", to_matrix(from_matrix(matrix)), matrix, atol)

    _try(law, [matrices], settings)


def check_group_laws(
    compose: Function,
    inverse: Function,
    elements: Arrays = _MATRICES,
    *,
    to_matrix: Function = np.asarray,
    atol: float = 1e-5,
    **settings: Any,
) -> None:
    """Closure, associativity, inverses and the identity.

    Results are compared through `to_matrix`, so that a quaternion equals its negative.
    """

    def laws(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
        def same(law: str, x: Any, y: Any) -> None:
            _same(law, to_matrix(x), to_matrix(y), atol)

        product, one = np.asarray(to_matrix(compose(a, b)), float), compose(a, inverse(a))
        _same("closure: a·b is orthogonal", product @ product.mT, np.eye(3), atol)
        _same("closure: a·b is no reflection", np.sign(np.linalg.det(product)), 1, 0)
        same("associativity", compose(compose(a, b), c), compose(a, compose(b, c)))
        _same("inverse: a·a⁻¹ is the identity", to_matrix(one), np.eye(3), atol)
        same("inverse: a⁻¹·a is a·a⁻¹", compose(inverse(a), a), one)
        same("identity: 1·b is b", compose(one, b), b)
        same("identity: b·1 is b", compose(b, one), b)

    _try(laws, [elements] * 3, settings)


def check_metric_axioms(
    distance: Function,
    elements: Arrays = _MATRICES,
    *,
    to_matrix: Function = np.asarray,
    atol: float = 1e-5,
    **settings: Any,
) -> None:
    """Zero between equal rotations only, symmetry and the triangle inequality.

    `atol` is in the distance's unit. `to_matrix` tells which elements are different rotations.
    """

    def axioms(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
        ab, bc, ac = (np.asarray(distance(*pair), float) for pair in ((a, b), (b, c), (a, c)))
        gap = np.abs(np.asarray(to_matrix(a), float) - np.asarray(to_matrix(b), float))
        _same("identity: d(a, a) is 0", distance(a, a), 0, atol)
        if not np.where(gap.max((-2, -1)) > 0.01, ab > 0, ab >= -atol).all():
            raise AssertionError(f"positivity: d(a, b) is {ab}")
        _same("symmetry", distance(b, a), ab, atol)
        if not (ac <= ab + bc + atol).all():
            raise AssertionError(f"the triangle inequality: {ac} is more than {ab} + {bc}")

    _try(axioms, [elements] * 3, settings)


def check_finite_gradients(
    function: Function, *arguments: Arrays, order: int = 1, **settings: Any
) -> None:
    """The value of a JAX function, and its derivatives up to `order` by every argument, are finite.

    Give one strategy for each argument. Arguments drawn from one strategy are also tried equal,
    which is where a loss ends up.
    """
    if not arguments or order < 1:
        raise ValueError("expected a strategy for each argument, and an order from 1")
    derivatives = [lambda inputs: function(*inputs)]
    for n in range(order):
        # Reverse mode comes first: a NaN in the unused branch of a `where` shows only there.
        derivatives.append((jax.jacfwd if n else jax.jacrev)(derivatives[-1]))
    compiled = jax.jit(lambda inputs: [derivative(inputs) for derivative in derivatives])

    def law(*inputs: np.ndarray) -> None:
        for drawn in (inputs, tuple(inputs[arguments.index(each)] for each in arguments)):
            for n, result in enumerate(compiled(drawn)):
                if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result)):
                    what = f"derivative {n}" if n else "the value"
                    raise AssertionError(f"{what} is not finite at {drawn}")

    _try(law, list(arguments), settings)


def _try(law: Function, strategies: list[Arrays], settings: dict[str, Any]) -> None:
    # The first example compiles, so no deadline can hold.
    @hypothesis.settings(**{"deadline": None, "report_multiple_bugs": False, **settings})
    @hypothesis.given(st.tuples(*strategies))
    def check(inputs: tuple[np.ndarray, ...]) -> None:
        law(*inputs)

    check()


def _same(law: str, actual: Any, expected: Any, atol: float) -> None:
    gap = np.abs(np.asarray(actual, float) - np.asarray(expected, float)).max(initial=0)
    if not gap <= atol:
        raise AssertionError(f"{law}: off by {gap:.3g}, where {atol:g} is allowed")
