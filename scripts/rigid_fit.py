"""The baseline that a landmark model must beat: a rigid fit of its mean face to the same points.

python scripts/rigid_fit.py MODEL NAME:PATH LANDMARKS rigid.csv
python eval.py MODEL rigid.csv --data NAME:PATH --landmarks LANDMARKS --out results
"""

import sys
from pathlib import Path

import numpy as np

from hpe_jax import rotations
from hpe_jax.evaluation.predict import with_inputs
from hpe_jax.evaluation.selection import Selection
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.pose_tables import BOX, QUATERNION
from hpe_jax.io.tables import format_rows
from hpe_jax.weights.folder import load_config


def main(model: str, data: str, landmarks: str, out: str) -> None:
    config, selection = load_config(model), Selection()
    if config.landmarks is None:
        sys.exit(f"{model}: reads no landmarks")
    split = selection.split(selection.open(data)[0][0], train=False)
    samples = with_inputs(split, config, [landmarks]).samples
    fit = rotations.align(np.array(config.landmarks.mean_face), samples["landmarks"])
    wxyz = rotations.matrix_to_quaternion(samples["ray"] @ fit.rotation)
    rows = zip(samples["file"], *samples["box"].T, *np.asarray(wxyz).T, strict=True)
    write_atomically(Path(out), format_rows([("file", *BOX, *QUATERNION), *rows]))


if __name__ == "__main__":
    main(*sys.argv[1:])
