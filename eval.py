"""Score models: the same as `hpe eval`."""

import sys

from hpe_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
