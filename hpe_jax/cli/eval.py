"""`hpe eval`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import tyro

from hpe_jax.cli.own_network import own_network
from hpe_jax.cli.parse import Place, Sources, parse
from hpe_jax.cli.runtime import Hosts, tune_process
from hpe_jax.evaluation import evaluate
from hpe_jax.evaluation.entries import Frame
from hpe_jax.evaluation.metrics import HEADINGS, METRICS
from hpe_jax.evaluation.selection import Selection
from hpe_jax.io.cells import parse_number
from hpe_jax.io.progress import note
from hpe_jax.io.urls import spelt
from hpe_jax.weights.names import DEFAULT_DETECTOR, DEFAULT_VERIFIER

_ABOVE_LIMIT = 3
_WORST_DEG = 180


@dataclass(frozen=True)
class Flags:
    """Score models, or tables of anyone's predictions, on the test side of a protocol."""

    models: Annotated[
        tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="MODEL [MODEL ...]")
    ]
    """Bundled names, model or run folders, or CSV files."""
    data: Sources
    """Datasets, such as aflw2000:data/AFLW2000, or toy."""
    out: Place
    """The folder for metrics.json, metrics.md, metrics.tex, predictions.csv and report.html."""
    frame: Frame = "camera"
    """What a table's poses are relative to, on data with calibrated cameras."""
    batch_size: int = 64
    """Changes the speed and the memory used, not the result."""
    average_seeds: bool = False
    """Give the mean and its 95% interval for runs that differ only in their seeds."""
    stress: bool = False
    """Score models under roll, a mask, darkness, blur, low resolution and box noise too."""
    detect: bool = False
    """Give models the whole pictures and no boxes. A head that is not found is missed."""
    detector: str = DEFAULT_DETECTOR
    """What finds them: a run of the recipe head-detector."""
    verifier: str = DEFAULT_VERIFIER
    """What checks its finds: a run of the recipe head-verifier, or none."""
    network: str | None = None
    """MODULE:FACTORY, which makes your own Flax module, if the model is one."""
    fail_above: tuple[str, ...] = ()
    """Exit with status 3 if a model is above a limit: a number for the MAE, or as in missed=0.
    A missed sample counts as an error of 180°, unless missed has a limit of its own."""
    selection: Selection = Selection()
    hosts: Hosts = Hosts()


def main(arguments: Sequence[str]) -> int:
    flags = asdict(parse(Flags, "eval", arguments))
    limits, selection = dict(map(_limit, flags.pop("fail_above"))), flags.pop("selection")
    tune_process()
    Hosts(**flags.pop("hosts")).join()
    flags["network"] = own_network(flags["network"])
    metrics = evaluate(**flags, **selection)
    _print(metrics)
    print(f"report: {spelt(flags['out'])}/report.html")
    failures = [failure for model in metrics["models"] for failure in _failures(model, limits)]
    for failure in failures:
        note(failure)
    return _ABOVE_LIMIT if failures else 0


def _limit(text: str) -> tuple[str, float]:
    metric, _, number = text.lower().rpartition("=")
    limit, names = math.inf if number == "inf" else parse_number(number), (*METRICS, "missed")
    if (metric or "mae") not in names or limit is None or math.isnan(limit):
        raise ValueError(
            f"--fail-above {text}: expected a number, or METRIC=NUMBER "
            f"with one of {', '.join(names)}"
        )
    return metric or "mae", limit


def _failures(model: dict[str, Any], limits: dict[str, float]) -> Iterator[str]:
    count, missed = model["count"], model["missed"]
    for metric, limit in limits.items():
        value, how = model[metric], ""
        if missed and "missed" not in limits:
            value = ((value or 0) * count + _WORST_DEG * missed) / (count + missed)
            how = f" with {missed} missed counted as {_WORST_DEG}° each"
        if value is None or value > limit:
            reached = f"{metric} is {_figure(value)}{how}"
            yield f"{model['model']}: {reached}, above the limit of {limit:g}"


def _print(metrics: dict[str, Any]) -> None:
    columns = ("count", "missed", *HEADINGS)
    rows = [(model["model"], model) for model in metrics["models"]]
    if len(rows) > 1 and any(model["missed"] for _, model in rows):
        rows += [(f"{name}, on the samples common to all", model["common"]) for name, model in rows]
    for model in metrics["models"]:
        rows += [(f"{model['model']}, {name}", each) for name, each in model["stress"].items()]
    for mean in metrics["seeds"]:
        margins = {metric: high - mean[metric] for metric, (_, high) in mean["intervals"].items()}
        rows += [(mean["model"], mean), ("± of its 95% interval", margins)]
    leak = (
        ", which leaks: near copies of its test pictures are trained on" if metrics["leaks"] else ""
    )
    print(f"protocol {metrics['protocol']}{leak}")
    print(*(f"{column:>8}" for column in columns), " model")
    for name, figures in rows:
        print(*(f"{_figure(figures.get(column)):>8}" for column in columns), "", name)
    for model in metrics["models"]:
        for text in model["notes"]:
            print(f"{model['model']}: {text}")


def _figure(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.2f}"
