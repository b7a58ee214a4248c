"""`hpe_jax.evaluate`."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

from flax import nnx

from hpe_jax.data.devices import compile_together, on_primary
from hpe_jax.data.sources import Source
from hpe_jax.evaluation.entries import (
    Frame,
    Scorable,
    Scored,
    in_onnx,
    name_of,
    open_entry,
    score_model,
    score_table,
    with_stress,
)
from hpe_jax.evaluation.paper_tables import latex_table, markdown_table
from hpe_jax.evaluation.protocols import CROSS_VALIDATION, Split
from hpe_jax.evaluation.repeats import cross_validated, seed_groups
from hpe_jax.evaluation.results import Results
from hpe_jax.evaluation.selection import Selection
from hpe_jax.io.atomic import check_ours, check_outputs, write_atomically, write_json
from hpe_jax.io.file_names import printable
from hpe_jax.io.tables import Table
from hpe_jax.io.urls import Name, as_path
from hpe_jax.io.working_copy import WorkingCopy
from hpe_jax.weights.names import DEFAULT_DETECTOR, DEFAULT_VERIFIER

# What a file of that name holds if it is an earlier result, which may be replaced.
_SIGNATURES = {
    "metrics.json": '"maev"',
    "metrics.md": "| model | scored | missed |",
    "metrics.tex": r"\caption{Mean errors in degrees on ",
    "report.html": "<title>Head pose on ",
}


def evaluate(
    models: Scorable | Sequence[Scorable],
    data: Source | Sequence[Source],
    out: str | os.PathLike[str] | None = None,
    *,
    frame: Frame = "camera",
    batch_size: int = 64,
    average_seeds: bool = False,
    stress: bool = False,
    detect: bool = False,
    detector: str = DEFAULT_DETECTOR,
    verifier: str | None = DEFAULT_VERIFIER,
    network: nnx.Module | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score models on the test side of a protocol, and return what `metrics.json` holds.

    Args:
        models: One or a list of: a bundled name, a model or run folder, a table of predictions,
            a `Model`, an `Estimator`, or a Flax module that reads 224 px ImageNet-normalised crops.
        data: `NAME:PATH`, a sequence of your own samples, or a list of those.
        out: The folder for the scores, `predictions.csv` and `report.html`, if they are wanted.
        frame: What a table's poses are relative to, on data with calibrated cameras.
        batch_size: Changes the speed and the memory used, not the result.
        average_seeds: Give the mean and its interval for runs that differ only in their seeds.
        stress: Score models under roll, a mask, darkness, blur, low resolution and box noise too.
        detect: Give models the whole pictures and no boxes, so that a head not found is missed.
        detector: What finds them.
        verifier: What checks its finds, if anything.
        network: An instance of your own architecture, for the folders that hold its weights.
        **options: `protocol`, `landmarks`, `angles` and the other fields of `Selection`.
    """
    compile_together()
    selection = Selection.take(options)
    if options:
        raise ValueError(f"evaluate has no option {', '.join(options)}")
    given: Any = models if isinstance(models, list | tuple) else [models]
    if not given or batch_size < 1 or frame not in get_args(Frame):
        raise ValueError(
            "expected at least one model, a batch size from 1, and frame camera or ray"
        )
    entries = [open_entry(entry, network) for entry in given]
    if network and not any(getattr(entry, "abstract", None) is network for entry in entries):
        raise ValueError("--network does not apply: no folder here holds your own architecture")
    tables = ["predictions.csv", *(f"predictions-{n}.csv" for n in range(2, len(entries) + 1))]
    signatures = dict.fromkeys(tables, "true_qw") | _SIGNATURES
    if str(out) == "-":
        raise ValueError("--out is a folder; the scores go to standard output in any case")
    (datasets,) = selection.open(data)
    if out is not None:
        inputs = [entry.path for entry in entries if isinstance(entry, Table)]
        inputs += [as_path(d.source.partition(":")[2]) for d in datasets if d.name == "csv"]
        with WorkingCopy(out, list(signatures)) as folder:
            check_outputs((folder.path / name for name in tables), inputs)
            for name, signature in signatures.items():
                check_ours(folder.path / name, signature)

    splits = [selection.split(dataset, train=False) for dataset in datasets]
    names = list(map(name_of, given))
    finders = {"detector": detector, "verifier": verifier} if detect else {}

    def score(index: int, parts: list[Split]) -> Scored:
        name, entry = names[index], entries[index]
        if isinstance(entry, Table):
            return score_table(name, entry, parts, selection, frame)
        graph = in_onnx(given[index])
        return score_model(name, entry, graph, parts, selection, batch_size, finders)

    trainings = [{} if isinstance(entry, Table) else entry.config.training for entry in entries]
    pools = splits[0].protocol.name == CROSS_VALIDATION
    if average_seeds and not seed_groups(trainings, any_fold=pools):
        raise ValueError("--average-seeds does not apply: no two runs differ only in their seeds")
    if stress and (pools or any(isinstance(entry, Table) for entry in entries)):
        raise ValueError("--stress does not apply to a table of predictions, or to pooled folds")
    if pools:
        scored, trainings = cross_validated(names, trainings, splits, score)
    else:
        scored = [score(index, splits) for index in range(len(entries))]
    if stress:
        scored = [with_stress(one, splits, partial(score, n)) for n, one in enumerate(scored)]
    seeds = seed_groups(trainings, any_fold=pools) if average_seeds else []
    results = Results(splits, scored, seeds)
    if out is not None:
        on_primary(lambda: _write(results, out, tables))
    return results.metrics


def _write(results: Results, out: Name, tables: Sequence[str]) -> None:
    # Imported here because Matplotlib is slow to load.
    from hpe_jax.evaluation.report import report_page

    page = report_page(results)
    with WorkingCopy(out, ()) as copy:
        folder = copy.path
        for name, model in zip(tables, results.models, strict=False):
            write_atomically(folder / name, results.predictions(model))
        write_atomically(folder / "report.html", printable(page))
        write_atomically(folder / "metrics.md", printable(markdown_table(results.metrics)))
        write_atomically(folder / "metrics.tex", printable(latex_table(results.metrics)))
        write_json(folder / "metrics.json", results.metrics)
        copy.send(last=["metrics.json"])
