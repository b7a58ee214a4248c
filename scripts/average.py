"""Write a model with the mean weights of a run and of one that was fine-tuned from it.

python scripts/average.py RUN FINE_TUNED_RUN ITS_SHARE OUT
"""

import sys

from hpe_jax.weights import load_model, save_model


def main(first: str, second: str, share: str, out: str) -> None:
    before, model = load_model(first).tensors, load_model(second)
    weight = float(share)
    mean = {name: (1 - weight) * before[name] + weight * t for name, t in model.tensors.items()}
    save_model(model.holding(mean), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
