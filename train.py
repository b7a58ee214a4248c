"""Train a model: the same as `hpe train`."""

import sys

from hpe_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
