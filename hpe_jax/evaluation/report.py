"""`report.html`: one page that needs no other file and runs no script."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

import numpy as np

from hpe_jax.data.pipeline import load_batch
from hpe_jax.evaluation import charts
from hpe_jax.evaluation.entries import Scored
from hpe_jax.evaluation.published import SOURCE
from hpe_jax.evaluation.results import Results
from hpe_jax.geometry.crop import CropRule
from hpe_jax.inference.drawing.overlay import with_axes
from hpe_jax.io.pictures import encode_picture
from hpe_jax.weights import PictureInput

_WORST = 12
_MAIN = {
    "mae": "MAE",
    "yaw": "yaw",
    "pitch": "pitch",
    "roll": "roll",
    "maev": "MAEV",
    "geodesic": "geodesic",
}
_VECTORS = {"left": "left", "down": "down", "front": "front", "maev": "MAEV"}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 1060px;
  margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { font-size: 1.15em; margin: 2em 0 .2em } h3 { font-size: 1em } p { margin: .3em 0 .7em }
.table { overflow-x: auto } table { border-collapse: collapse; width: 100% }
th, td { padding: .3em .6em; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap;
  font-variant-numeric: tabular-nums; vertical-align: top }
th:first-child, td:first-child { text-align: left; white-space: normal; min-width: 9em }
small, figcaption { color: #666; font-size: 12px } td small { display: block } img { width: 100% }
.note { background: #fff5dc; border-left: 4px solid #e0a100; padding: .4em .8em }
.cases { display: grid; grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)); gap: 12px }
figure { margin: 0 }
"""


def report_page(results: Results) -> str:
    title = escape("Head pose on " + ", ".join(split.samples.name for split in results.splits))
    body = "\n".join(
        [*_setting(results), *_scores(results), *_charts(results), *_worst_cases(results)]
    )
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{title}</title><style>{_STYLE}</style>\n'
        f"<h1>{title}</h1>\n{body}\n</html>\n"
    )


def _setting(results: Results) -> Iterator[str]:
    for data in results.metrics["data"]:
        yield (
            f"<p><b>{escape(data['source'])}</b>, protocol <b>{data['protocol']}</b>: "
            f"{escape(data['description'])}. {data['samples']:,} samples of {data['groups']:,} "
            "photos, people or sequences.</p>"
        )
        yield from (_note(data["source"], note) for note in data["notes"])
    if results.metrics["leaks"]:
        yield _note(
            "This protocol leaks", "near copies of its test pictures are on its training side"
        )
    for model in results.models:
        yield from (_note(model.name, note) for note in model.notes)


def _scores(results: Results) -> Iterator[str]:
    models, published = results.metrics["models"], results.metrics["published"]
    labels = [_label(index, model["model"]) for index, model in enumerate(models)]

    def rows(key: str) -> list[tuple[str, Any]]:
        return [(label, model[key]) for label, model in zip(labels, models, strict=True)]

    own = list(zip(labels, models, strict=True))
    yield _heading(
        "Scores",
        "Mean errors in degrees, with 95% bootstrap intervals that resample "
        "whole photos, people or "
        "sequences; with only a few of those, the intervals are rough. "
        "Missed samples are in no mean. "
        "Angles are in the 300W-LP convention."
        + (f" Published figures: {SOURCE}." if published else ""),
    )
    yield _table(
        own + [(f"<i>Published: {escape(row['model'])}</i>", row) for row in published], _MAIN
    )
    if any(model["count"] != results.common.sum() for model in models):
        yield _heading(
            "On the same samples",
            "Only the samples that every model scored, as in the charts below.",
        )
        yield _table(rows("common"), _MAIN)
    if len(models) > 1:
        yield _heading(
            "Difference from model 1",
            "Below zero is better. An interval that spans zero shows no difference.",
        )
        yield _table(rows("minus_first")[1:], _MAIN)
    if len(results.splits) > 1:
        yield _heading("By dataset", "")
        parts = [
            (f"{label}, {escape(split.samples.source)}", scores)
            for label, each in rows("by_data")
            for split, scores in zip(results.splits, each, strict=True)
        ]
        yield _table(parts, _MAIN)
    yield _heading(
        "Left, down and front",
        "The angle between each true and predicted axis of the head. MAEV is their mean.",
    )
    yield _table(own, _VECTORS)
    yield _heading(
        "Front against back",
        "A head is seen from behind when its nose points over 90° away from the camera.",
    )
    views = [(f"{label}, from the front", scores) for label, scores in rows("from_front")]
    yield _table(
        views + [(f"{label}, from behind", scores) for label, scores in rows("from_behind")], _MAIN
    )


def _charts(results: Results) -> Iterator[str]:
    if not results.common.any():
        return
    legend = " &nbsp; ".join(
        _label(index, model.name) for index, model in enumerate(results.models)
    )
    for title, text, chart in (
        ("Cumulative error", "The share of samples within each error.", charts.cumulative),
        (
            "Error by 33° interval",
            "Each angle's mean error, by its true value.",
            charts.by_interval,
        ),
        (
            "Error per degree",
            "The same for each whole degree. The outer ones hold few samples.",
            charts.per_degree,
        ),
        (
            "Along a sequence",
            "True and predicted angles of up to 100 consecutive samples.",
            charts.along_sequence,
        ),
        (
            "Error per epoch",
            "From the run's log, on its own validation and watched data.",
            charts.per_epoch,
        ),
    ):
        if svg := chart(results):
            yield f"{_heading(title, text)}<small>{legend}</small>{_image(svg, 'svg+xml', title)}"


def _worst_cases(results: Results) -> Iterator[str]:
    yield _heading(
        "Worst cases",
        "True axes on the left and predicted ones on the right: "
        "the nose in blue, the head's left in "
        "red and its down in green.",
    )
    for index, model in enumerate(results.models):
        errors = model.errors["geodesic"]
        worst = np.argsort(-errors)[: min(_WORST, np.isfinite(errors).sum())]
        cases = "".join(_case(results, model, row) for row in worst)
        yield f'<h3>{_label(index, model.name)}</h3><div class="cases">{cases}</div>'


def _case(results: Results, model: Scored, row: int) -> str:
    split = results.split_of[row]
    samples, protocol = results.splits[split]
    sample = samples.select(np.array([row - np.searchsorted(results.split_of, split)]))
    view = PictureInput(image_size=160).with_crop(protocol.crop or CropRule(1.9))
    crop = np.zeros((160, 160, 3), np.uint8)
    if sample.has_pictures:
        crop = load_batch(sample, view)["images"][0]
    poses = sample["ray"][0].T @ np.stack([sample["rotation"][0], model.predicted[row]])
    pair = encode_picture(np.hstack([with_axes(crop, pose) for pose in poses]))
    picture = _image(pair, "jpeg", "true and predicted axes")
    caption = f"<b>{model.errors['geodesic'][row]:.1f}°</b> {escape(sample['file'][0])}"
    return f"<figure>{picture}<figcaption>{caption}</figcaption></figure>"


def _table(rows: Sequence[tuple[str, dict[str, Any]]], columns: dict[str, str]) -> str:
    """Labels are HTML already."""

    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"

    def score(figures: dict[str, Any], metric: str) -> str:
        if figures.get(metric) is None:
            return "–"
        spread = (figures.get("intervals") or {}).get(metric)
        return f"{figures[metric]:.2f}" + (
            "<small>{:.2f} to {:.2f}</small>".format(*spread) if spread else ""
        )

    lines = [line("th", ["model", "scored", "missed", *columns.values()])]
    for label, figures in rows:
        counts = [f"{figures[key]:,}" if key in figures else "" for key in ("count", "missed")]
        lines.append(line("td", [label, *counts, *(score(figures, metric) for metric in columns)]))
    return f'<div class="table"><table>{"".join(lines)}</table></div>'


def _label(index: int, name: str) -> str:
    return f'<span style="color:{charts.colour_of(index)}">■</span> {index + 1}. {escape(name)}'


def _heading(title: str, text: str) -> str:
    return f"<h2>{escape(title)}</h2><p>{escape(text)}</p>"


def _note(about: str, text: str) -> str:
    return f'<p class="note"><b>{escape(about)}</b>: {escape(text)}.</p>'


def _image(content: bytes, kind: str, description: str) -> str:
    encoded = base64.b64encode(content).decode()
    return f'<img alt="{description}" src="data:image/{kind};base64,{encoded}">'
