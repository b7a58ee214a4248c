"""`python -m hpe_jax`: the same as `hpe`."""

import sys

from hpe_jax.cli import main

if __name__ == "__main__":
    sys.exit(main())
