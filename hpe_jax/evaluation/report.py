"""`report.html`: one page that needs no other file and runs no script."""

import base64

import jinja2
import numpy as np

from hpe_jax.data.pipeline import load_batch
from hpe_jax.evaluation import charts
from hpe_jax.evaluation.entries import Scored
from hpe_jax.evaluation.metrics import HEADINGS
from hpe_jax.evaluation.results import Results
from hpe_jax.geometry.crop import CropRule
from hpe_jax.inference.drawing.overlay import with_axes
from hpe_jax.io.pictures import encode_picture
from hpe_jax.weights import PictureInput

_WORST = 12
_CHARTS = (
    ("Cumulative error", "The share of samples within each error.", charts.cumulative),
    ("Error by 33° interval", "Each angle's mean error, by its true value.", charts.by_interval),
    (
        "Error per degree",
        "The same for each whole degree. The outer ones hold few samples.",
        charts.per_degree,
    ),
    (
        "Along a sequence",
        "The true angles of up to 100 consecutive samples as a line, and predicted ones as dots.",
        charts.along_sequence,
    ),
    ("Under stress", "The mean error on the same samples, made harder.", charts.under_stress),
    (
        "Error per epoch",
        "From the run's log, on its own validation and watched data.",
        charts.per_epoch,
    ),
)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hpe_jax", "evaluation"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def report_page(results: Results) -> str:
    drawn = _CHARTS if results.common.any() else ()
    return _TEMPLATES.get_template("report.html.jinja").render(
        results.metrics,
        datasets=[split.samples.name for split in results.splits],
        common_count=results.common.sum(),
        headings=HEADINGS,
        charts=[(title, text, chart(results)) for title, text, chart in drawn],
        worst=[_worst_cases(results, model) for model in results.models],
        colour_of=charts.colour_of,
        base64=lambda content: base64.b64encode(content).decode(),
    )


def _worst_cases(results: Results, model: Scored) -> list[tuple[str, float, bytes]]:
    """Each one's file, its error, and a JPEG of its true and predicted axes."""
    errors, files = model.errors["geodesic"], results.column("file")
    worst = np.argsort(-errors)[: min(_WORST, np.isfinite(errors).sum())]
    return [(files[row], errors[row], _picture(results, model, row)) for row in worst]


def _picture(results: Results, model: Scored, row: int) -> bytes:
    split = results.split_of[row]
    samples, protocol = results.splits[split]
    sample = samples.select(np.array([row - np.searchsorted(results.split_of, split)]))
    view = PictureInput(image_size=160).with_crop(protocol.crop or CropRule(1.9))
    crop = np.zeros((160, 160, 3), np.uint8)
    if sample.has_pictures:
        crop = load_batch(sample, view)["images"][0]
    poses = sample["ray"][0].T @ np.stack([sample["rotation"][0], model.predicted[row]])
    return encode_picture(np.hstack([with_axes(crop, pose) for pose in poses]))
