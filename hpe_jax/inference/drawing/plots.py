"""Each track's angles over time."""

import io
import math
from array import array
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpe_jax.inference.tables.steps import Sample, Steps
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.file_names import printable
from hpe_jax.io.pose_tables import ANGLES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# As many as Matplotlib has colours. Shorter tracks beyond these are grey.
_MOST_NAMED = 10


class AnglePlot:
    """Collects 16 bytes for each head in each frame."""

    def __init__(self) -> None:
        self._series: dict[tuple[Any, Any], array[float]] = defaultdict(lambda: array("f"))
        self._steps, self._videos = Steps(), set[str]()
        self._first, self._last = math.inf, -math.inf

    def add(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            self._videos.add(sample.file)
            self._first, self._last = min(self._first, sample.time), max(self._last, sample.time)
            # Heads without a track are not joined up.
            is_untracked = sample.is_seen and sample.track is None
            if (is_untracked or math.isnan(self._steps.seconds_to(sample))) and sample.is_seen:
                self._series[sample.key].extend([math.nan] * 4)
            if sample.is_seen:
                self._series[sample.key].extend((sample.time, *sample.angles))

    def save(self, path: Path, signature: str) -> None:
        """Nothing is written if no frame was added."""
        if self._videos:
            kind, content = path.suffix[1:].lower(), io.BytesIO()
            self.figure().savefig(content, format=kind, metadata={"Creator": signature})
            write_atomically(path, content.getvalue())

    def figure(self) -> "Figure":
        # Imported here because Matplotlib is slow to load.
        from matplotlib.figure import Figure

        figure = Figure((10, 7), layout="constrained")
        panels = figure.subplots(3, sharex=True)
        longest = sorted(self._series, key=lambda key: -len(self._series[key]))[:_MOST_NAMED]
        named = sorted(longest, key=lambda key: (key[0], key[1] or 0))
        lines: list[tuple[Any, dict[str, Any]]] = [
            (self._series[key], {"label": self._label(*key), "color": f"C{number}"})
            for number, key in enumerate(named)
        ]
        if rest := [values for key, values in self._series.items() if key not in longest]:
            style = {"label": f"{len(rest)} shorter tracks", "color": "0.75", "zorder": 1.8}
            lines.append((np.concatenate(rest), style))
        for values, style in lines:
            time, *angles = np.reshape(values, (-1, 4)).T
            for panel, angle in zip(panels, angles, strict=True):
                _draw(panel, time, angle, style)
        for panel, name in zip(panels, ANGLES, strict=True):
            panel.set_ylabel(f"{name} (°)")
            panel.grid(alpha=0.3)
        panels[-1].set_xlabel("time (s)")
        if self._first < self._last:
            margin = (self._last - self._first) / 100
            panels[-1].set_xlim(self._first - margin, self._last + margin)
        if len(self._videos) == 1:
            figure.suptitle(_name(*self._videos))
        if lines:
            columns = 6 if len(self._videos) == 1 else 3
            figure.legend(handles=panels[0].lines[:], loc="outside lower center", ncols=columns)
        return figure

    def _label(self, video: str, track: int | None) -> str:
        label = "no track" if track is None else f"track {track}"
        return label if len(self._videos) == 1 else f"{label} of {_name(video)}"


def _draw(panel: Any, time: np.ndarray, angle: np.ndarray, style: dict[str, Any]) -> None:
    """The line also breaks where the angle wraps round. A point between two breaks is a dot."""
    wraps = np.flatnonzero(np.abs(np.diff(angle)) > 180) + 1
    time, angle = (np.insert(values, wraps, np.nan) for values in (time, angle))
    is_break = np.pad(np.isnan(angle), 1, constant_values=True)
    is_alone = is_break[:-2] & is_break[2:]
    panel.plot(time, angle, marker=".", markersize=4, markevery=is_alone, linewidth=1.2, **style)


def _name(video: str) -> str:
    return printable(Path(video).name).replace("$", r"\$")
