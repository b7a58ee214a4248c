"""Rerun a paper's ablation table at a small budget, and print it as Markdown.

    python scripts/ablation.py 6drepnet 300w_lp:PATH aflw2000:PATH runs/ablation
    python scripts/ablation.py gads 300w_lp:PATH aflw2000:PATH runs/ablation facemesh:MODEL_FILE

Each row is a run of its own, so the same command goes on where it stopped.
"""

import sys
from pathlib import Path
from typing import Any

import hpe_jax
from hpe_jax.cli.runtime import tune_process

Row = tuple[str, float | None, dict[str, Any]]

# The last model is scored: choosing among checkpoints would add noise of its own to every row.
_SHORT = {"schedule": "one-cycle", "validation_fraction": 0, "validate_every": 10**6}
BUDGETS = {
    "6drepnet": _SHORT
    | {
        "backbone": "resnet18",
        "image_size": 64,
        "batch_size": 32,
        "steps": 600,
        "learning_rate": 2e-3,
        "rotate_deg": 30,
    },
    "gads": _SHORT | {"layout": "mesh", "steps": 3000, "drop_epochs": ()},
}
# A name, the paper's MAE on AFLW2000, and the change.
TABLES: dict[str, list[Row]] = {
    "6drepnet": [
        ("6D, geodesic loss", 3.75, {}),
        ("The same, another seed", None, {"seed": 1}),
        ("6D, MSE + geodesic", 3.67, {"loss": "mse+geodesic"}),
        ("6D, MSE", 3.87, {"loss": "mse"}),
        ("9D, MSE", 4.43, {"loss": "mse", "output": "9d"}),
        ("Quaternion, MSE", 5.86, {"loss": "mse", "output": "quaternion"}),
        ("Euler, MSE", 7.03, {"loss": "mse", "output": "euler"}),
        ("6D, geodesic loss, ResNet-50", 3.61, {"backbone": "resnet50"}),
    ],
    "gads": [
        ("Default", 5.30, {}),
        ("The same, another seed", None, {"seed": 1}),
        ("2 decoder layers", 5.29, {"decoder_layers": 2}),
        ("3 decoder layers", 5.36, {"decoder_layers": 3}),
        ("4 decoder layers", 5.38, {"decoder_layers": 4}),
        ("2 heads", 5.34, {"heads": 2}),
        ("8 heads", 5.30, {"heads": 8}),
        ("1 final layer", 5.35, {"final_layers": 1}),
        ("3 final layers", 5.31, {"final_layers": 3}),
        ("Leaky ReLU", 5.27, {"activation": "leaky_relu"}),
        ("GELU", 5.27, {"activation": "gelu"}),
        ("Sigmoid", 17.52, {"activation": "sigmoid"}),
        ("MSE loss", 5.48, {"loss": "mse"}),
        ("Rate 0.01", 5.43, {"learning_rate": 1e-2}),
        ("Dropout 0.1", 5.63, {"dropout": 0.1}),
        ("Dropout 0.2", 7.61, {"dropout": 0.2}),
        ("One scale for all axes", None, {"normalise": "single"}),
        ("6D, geodesic loss", None, {"output": "6d", "loss": "geodesic"}),
    ],
}


def main(
    recipe: str, train_data: str, test_data: str, out: str, landmarks: str = "dataset"
) -> None:
    tune_process()
    print("| Variant | MAE | Geodesic | Paper's MAE |\n|---|---|---|---|")
    for name, published, change in TABLES[recipe]:
        run = Path(out) / "-".join([recipe, *(f"{key}={value}" for key, value in change.items())])
        model = hpe_jax.train(
            recipe, train_data, run, landmarks=landmarks, **BUDGETS[recipe] | change
        )
        scores = hpe_jax.evaluate(model, test_data, landmarks=landmarks)
        paper = f"{published:.2f}" if published else ""
        print(f"| {name} | {scores['mae']:.2f} | {scores['geodesic']:.2f} | {paper} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6) or sys.argv[1] not in TABLES:
        sys.exit(__doc__)
    main(*sys.argv[1:])
