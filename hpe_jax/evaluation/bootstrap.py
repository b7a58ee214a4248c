"""How far a mean could move with other people in front of the camera."""

import numpy as np

_RESAMPLES = 1000


def intervals(values: dict[str, np.ndarray], groups: np.ndarray) -> dict[str, list[float]] | None:
    """The 95% percentile interval of each mean, resampling whole groups; None for a single group.

    A sample with NaN values is left out.
    """
    table = np.column_stack(list(values.values()))
    scored = np.isfinite(table).all(1)
    names, members = np.unique(groups[scored], return_inverse=True)
    if len(names) < 2:
        return None
    sums = np.column_stack([np.bincount(members, column) for column in table[scored].T])
    sizes, rng = np.bincount(members), np.random.default_rng(0)
    draws = (
        np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        for _ in range(_RESAMPLES)
    )
    means = [times @ sums / (times @ sizes) for times in draws]
    return dict(zip(values, np.percentile(means, [2.5, 97.5], axis=0).T.tolist(), strict=True))
