"""Each track's angles over time."""

import io
from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from hpe_jax.inference.results import Frame
from hpe_jax.io.atomic import write_atomically
from hpe_jax.io.pose_tables import ANGLES

_MOST_NAMED = 12


class AnglePlot:
    """Collects 16 bytes for each head in each frame."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, int | None], array[float]] = defaultdict(lambda: array("f"))
        self.frames = 0

    def add(self, video: str, frame: Frame) -> None:
        self.frames += 1
        for head in frame.heads:
            self._series[video, head.track].extend((frame.time, head.yaw, head.pitch, head.roll))

    def save(self, path: Path) -> None:
        # Imported here because Matplotlib is slow to load.
        from matplotlib.figure import Figure

        figure = Figure((10, 7), layout="constrained")
        panels = figure.subplots(3, sharex=True)
        for (video, track), values in self._series.items():
            time, *angles = np.reshape(values, (-1, 4)).T
            is_absent = np.diff(time) > 3 * np.median(np.diff(time, append=np.inf))
            for panel, angle in zip(panels, angles, strict=True):
                # The line breaks where the head was lost, and where an angle wraps round.
                breaks = np.flatnonzero(is_absent | (np.abs(np.diff(angle)) > 180)) + 1
                label = f"track {track} of {Path(video).name}".replace("$", r"\$")
                panel.plot(*(np.insert(v, breaks, np.nan) for v in (time, angle)), label=label)
        for panel, name in zip(panels, ANGLES, strict=True):
            panel.set_ylabel(f"{name} (°)")
            panel.grid(alpha=0.3)
        panels[-1].set_xlabel("time (s)")
        if self._series:
            figure.legend(
                handles=panels[0].lines[:_MOST_NAMED], loc="outside upper center", ncols=2
            )
        figure.savefig(content := io.BytesIO(), format=path.suffix[1:].lower())
        write_atomically(path, content.getvalue())
