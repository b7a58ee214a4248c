"""A row for each track: the time that it was seen, and each angle's mean, range and speed."""

import cmath
import math
from collections.abc import Iterable
from typing import Any

from hpe_jax.inference.tables.steps import Sample, Steps
from hpe_jax.io.pose_rows import Row
from hpe_jax.io.pose_tables import ANGLES

SUMMARY = (
    *("file", "track", "frames", "first_time", "last_time", "seconds_seen"),
    *(f"{a}_{figure}" for a in ANGLES for figure in ("mean", "min", "max", "range", "speed")),
)


class Summary:
    """Keeps a few sums for each track, however long it is."""

    def __init__(self) -> None:
        self._steps = Steps()
        self._tracks: dict[tuple[Any, Any], _Track] = {}

    def add(self, samples: Iterable[Sample]) -> None:
        for sample in samples:
            seconds = self._steps.seconds_to(sample)
            if sample.is_seen:
                if sample.key not in self._tracks:
                    self._tracks[sample.key] = _Track(sample)
                self._tracks[sample.key].add(sample, seconds)

    def rows(self) -> list[Row]:
        """With the cells of `SUMMARY`."""
        return [[*key, *track.cells()] for key, track in self._tracks.items()]


class _Track:
    def __init__(self, first: Sample) -> None:
        self.frames, self.seconds = 0, 0.0
        self.first_time = self.last_time = first.time
        self.angles = [*map(_Angle, first.angles)]

    def add(self, sample: Sample, seconds: float) -> None:
        is_step = not math.isnan(seconds)
        self.frames += 1
        self.seconds += seconds if is_step else 0
        self.last_time = sample.time
        for angle, degrees in zip(self.angles, sample.angles, strict=True):
            angle.add(degrees, is_step)

    def cells(self) -> Row:
        figures = (cell for angle in self.angles for cell in angle.cells(self.seconds))
        return [self.frames, self.first_time, self.last_time, self.seconds, *figures]


class _Angle:
    """It is followed the shorter way round, so that 179° and −179° are 2° apart."""

    def __init__(self, degrees: float) -> None:
        self.unwrapped = self.least = self.most = degrees
        self.directions, self.travelled = 0j, 0.0

    def add(self, degrees: float, is_step: bool) -> None:
        turn = math.remainder(degrees - self.unwrapped, 360)
        self.unwrapped += turn
        self.least, self.most = min(self.least, self.unwrapped), max(self.most, self.unwrapped)
        self.directions += cmath.rect(1, math.radians(degrees))
        self.travelled += abs(turn) if is_step else 0

    def cells(self, seconds: float) -> Row:
        extent = min(self.most - self.least, 360.0)
        ends = (self.least, self.most) if extent < 360 else (-180, 180)
        return [
            math.degrees(cmath.phase(self.directions)),
            *(math.remainder(end, 360) for end in ends),
            extent,
            self.travelled / seconds if seconds else None,
        ]
