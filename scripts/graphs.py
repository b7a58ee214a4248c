"""Write the graph of each bundled model that reads pictures, for ONNX Runtime.

    python scripts/graphs.py

Needs the `export` extra. A graph holds no weights: run this when a config or a network changes.
"""

from hpe_jax.inference.export.graph import graph_of
from hpe_jax.io.atomic import write_atomically
from hpe_jax.weights import load_model
from hpe_jax.weights.names import BUNDLED
from hpe_jax.weights.onnx_model import GRAPH


def main() -> None:
    for config in sorted(BUNDLED.glob("*/config.json")):
        if (model := load_model(config.parent)).config.picture:
            write_atomically(config.with_name(GRAPH), graph_of(model).SerializeToString())
            print(config.with_name(GRAPH))


if __name__ == "__main__":
    main()
