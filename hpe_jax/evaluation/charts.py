"""The report's charts, as SVG. Every chart of errors is on the samples that all models scored."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from hpe_jax.evaluation.results import Results
from hpe_jax.io.pose_tables import ANGLES

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "hpe-jax",
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "lines.linewidth": 1.3,
    "legend.frameon": False,
}
_SEQUENCE_LENGTH = 100
_ERRORS = {"geodesic": "geodesic error", "mae": "MAE"}


def colour_of(model: int) -> str:
    return matplotlib.colors.to_hex(f"C{model % 10}")


def by_interval(results: Results) -> bytes:
    true, count = results.angles(results.column("rotation"))[results.common], len(results.models)
    with _chart(3) as (axes, svg):
        for axis, name, values in zip(axes, ANGLES, true.T, strict=True):
            intervals = np.floor(values / 33)
            for index, model in enumerate(results.models):
                starts, means = _means_by(intervals, model.errors[name][results.common])
                left = 33 * starts + 2 + 29 * index / count
                axis.bar(left, means, 29 / count, align="edge", color=colour_of(index))
            edges = 33 * np.arange(intervals.min(), intervals.max() + 2)
            axis.set(
                xlabel=f"true {name} (°)",
                ylabel=f"{name} error (°)",
                xticks=edges[:: 1 + len(edges) // 9],
            )
    return svg.getvalue()


def under_stress(results: Results) -> bytes | None:
    models = results.metrics["models"]
    if not (names := list(models[0]["stress"])):
        return None
    with _chart(1) as (axis, svg):
        places, width = np.arange(1 + len(names)), 0.8 / len(models)
        for index, model in enumerate(models):
            errors = np.array(
                [one["geodesic"] for one in (model, *model["stress"].values())], float
            )
            bars = axis.bar(
                places + index * width, errors, width, align="edge", color=colour_of(index)
            )
            axis.bar_label(bars, fmt="%.1f")
        axis.set_xticks(places + 0.4, ["none", *(name.replace("_", " ") for name in names)])
        axis.set_ylabel("geodesic error (°)")
    return svg.getvalue()


def per_degree(results: Results) -> bytes:
    true = results.angles(results.column("rotation"))[results.common]
    with _chart(3) as (axes, svg):
        for axis, name, values in zip(axes, ANGLES, true.T, strict=True):
            for index, model in enumerate(results.models):
                means = _means_by(values.round(), model.errors[name][results.common])
                axis.plot(*means, ".", markersize=3, color=colour_of(index))
            axis.set(xlabel=f"true {name} (°)", ylabel=f"{name} error (°)", ylim=(0, None))
    return svg.getvalue()


def along_sequence(results: Results) -> bytes:
    """The start of the longest video, or of the data if there is no long one."""
    longest = np.flatnonzero(results.groups == np.bincount(results.groups).argmax())
    rows = (longest if len(longest) >= _SEQUENCE_LENGTH else np.arange(len(results.groups)))[
        :_SEQUENCE_LENGTH
    ]
    true = results.angles(results.column("rotation"))[rows]
    predicted = [results.angles(model.predicted)[rows] for model in results.models]
    with _chart(3) as (axes, svg):
        for column, (axis, name) in enumerate(zip(axes, ANGLES, strict=True)):
            axis.plot(true[:, column], color="#444", linewidth=0.8)
            for index, angles in enumerate(predicted):
                axis.plot(angles[:, column], ".", markersize=3.5, color=colour_of(index))
            axis.set(xlabel="sample", ylabel=f"{name} (°)")
    return svg.getvalue()


def cumulative(results: Results) -> bytes:
    with _chart(2) as (axes, svg):
        for axis, (metric, label) in zip(axes, _ERRORS.items(), strict=True):
            errors = [model.errors[metric][results.common] for model in results.models]
            shares = np.linspace(0, 100, 501)
            for index, values in enumerate(errors):
                axis.plot(np.percentile(values, shares), shares, color=colour_of(index))
            limit = max(1.0, 1.2 * max(np.percentile(values, 95) for values in errors))
            axis.set(
                xlabel=f"{label} (°)",
                ylabel="samples within it (%)",
                xlim=(0, limit),
                ylim=(0, 100),
            )
    return svg.getvalue()


def per_epoch(results: Results) -> bytes | None:
    """None if no model comes with a run's scores."""
    styles = {"val": ("validation", "-"), "eval": ("--eval-data", "--")}
    curves = [
        (index, prefix, rows)
        for index, model in enumerate(results.models)
        for prefix in styles
        if (rows := [row for row in model.log if row.get(f"{prefix}_mae") is not None])
    ]
    if not curves:
        return None
    with _chart(2) as (axes, svg):
        for axis, (metric, label) in zip(axes, _ERRORS.items(), strict=True):
            for index, prefix, rows in curves:
                points = np.array([(row["epoch"], row[f"{prefix}_{metric}"]) for row in rows]).T
                name, dashes = styles[prefix]
                axis.plot(
                    *points,
                    f".{dashes}",
                    color=colour_of(index),
                    label=f"model {index + 1}, {name}",
                )
            axis.set(xlabel="epoch", ylabel=f"{label} (°)", ylim=(0, None))
        axes[0].legend()
    return svg.getvalue()


def _means_by(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, members = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(members, values) / np.bincount(members)


@contextmanager
def _chart(panels: int) -> Iterator[tuple[Any, io.BytesIO]]:
    """A row of axes, and the buffer that holds their SVG once the block ends."""
    with matplotlib.rc_context(_STYLE):
        figure, svg = Figure((10.5, 2.7)), io.BytesIO()
        figure.subplots_adjust(0.06, 0.17, 0.99, 0.96, wspace=0.08 * panels)
        yield figure.subplots(1, panels), svg
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
