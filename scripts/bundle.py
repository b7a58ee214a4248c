"""Copy a run's model into the package, with large tensors at half precision, and its graph.

    python scripts/bundle.py RUN NAME [TERMS ...]

Each of TERMS replaces, in order, the terms of a source that the run knows only as the user's own.
"""

import sys

import graphs
import numpy as np

from hpe_jax.weights import load_model, save_model
from hpe_jax.weights.names import BUNDLED

_LARGE = 4096


def main(run: str, name: str, *terms: str) -> None:
    model = load_model(run)
    training, known, given = model.config.training, {}, list(terms)
    while training:
        for source in training["data"]:
            if source["terms"] == "the user's own":
                known[source["dataset"]] = source["terms"] = known.get(
                    source["dataset"]
                ) or given.pop(0)
        training = training.get("init", {})
    model.tensors = {
        key: np.asarray(tensor, np.float16 if tensor.size >= _LARGE else tensor.dtype)
        for key, tensor in model.tensors.items()
    }
    save_model(model, BUNDLED / name)
    graphs.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
