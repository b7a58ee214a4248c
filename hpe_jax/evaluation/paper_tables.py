"""The scores as tables to paste into a README or a paper."""

import re
from collections.abc import Callable
from typing import Any

from hpe_jax.evaluation.metrics import HEADINGS

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "°": r"\textdegree{}",
    "±": r"$\pm$",
    "–": "--",
    **{special: f"\\{special}" for special in "&%$#_{}"},
    # At the start of a row, these would be read as part of the command before.
    **{special: f"{{{special}}}" for special in "[*"},
}


def markdown_table(metrics: dict[str, Any]) -> str:
    """A GitHub-flavoured table, and a paragraph that says what it shows."""
    (header, *rows), caption = _cells(
        metrics, lambda text: re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", text)
    )
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows)) + f"\n{caption}\n"


def latex_table(metrics: dict[str, Any]) -> str:
    """A `table` environment, which needs the package booktabs."""
    cells, caption = _cells(metrics, lambda text: text.translate(str.maketrans(_LATEX)))
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _cells(metrics: dict[str, Any], escape: Callable[[str], str]) -> tuple[list[list[str]], str]:
    """Rows of text, in which a mean over seeds stands for its runs, and the caption."""

    def row(name: str, figures: dict[str, Any]) -> list[str]:
        counts = [f"{figures[key]:,}" if key in figures else "" for key in ("count", "missed")]
        return [name, *counts, *(_score(figures, metric) for metric in HEADINGS)]

    models, seeds, published = metrics["models"], metrics["seeds"], metrics["published"]
    averaged = {index for mean in seeds for index in mean["runs"]}
    own = [*seeds, *(model for index, model in enumerate(models) if index not in averaged)]
    rows = [
        ["model", "scored", "missed", *HEADINGS.values()],
        *(row(figures["model"], figures) for figures in own),
        *(row(f"Published: {figures['model']}", figures) for figures in published),
    ]
    data = " and ".join(each["source"] for each in metrics["data"])
    noted: dict[str, list[str]] = {}
    for model in models:
        for note in model["notes"]:
            noted.setdefault(note, []).append(model["model"])
    sentences = [
        f"Mean errors in degrees on {data}, protocol {metrics['protocol']}"
        + (", which leaks" if metrics["leaks"] else ""),
        *(["± gives the 95% interval of the mean over seeds"] if seeds else []),
        *(f"{', '.join(names)}: {note}" for note, names in noted.items()),
    ]
    caption = "".join(f"{sentence}. " for sentence in sentences)

    def as_text(text: str) -> str:
        return escape(" ".join(text.split()))

    return [list(map(as_text, cells)) for cells in rows], as_text(caption)


def _score(figures: dict[str, Any], metric: str) -> str:
    if (mean := figures.get(metric)) is None:
        return "–"
    margin = f" ± {figures['intervals'][metric][1] - mean:.2f}" if "runs" in figures else ""
    return f"{mean:.2f}{margin}"
