"""Which rows of a track follow one another, and where it has a gap."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from hpe_jax.io.pose_rows import COLUMNS, Row

_YAW = COLUMNS.index("yaw")


class Sample(NamedTuple):
    """What a row says of its track. Numbers from empty cells are NaN."""

    file: Any
    frame: float
    time: float
    track: Any
    angles: tuple[float, ...]

    @staticmethod
    def of(row: Row) -> "Sample":
        file, frame, time, track, *_ = *row[:4], None
        angles = tuple(map(_number, row[_YAW : _YAW + 3] or [None] * 3))
        # pandas turns a column of whole numbers into floats if it has an empty cell.
        if isinstance(track, float) and (track != track or track.is_integer()):
            track = int(track) if track == track else None
        return Sample(file, _number(frame), _number(time), track, angles)

    @property
    def key(self) -> tuple[Any, Any]:
        return self.file, self.track

    @property
    def is_seen(self) -> bool:
        """Whether it has both a time and a pose."""
        return math.isfinite(self.time + self.angles[0])


@dataclass
class _Clock:
    frame: float = math.nan
    time: float = math.nan
    stride: float = math.inf
    time_before: float = math.nan
    """That of the frame before; NaN if the table skips frames there."""

    def tick(self, frame: float, time: float) -> None:
        if time != self.time:
            jump = frame - self.frame
            self.time_before = math.nan if jump > self.stride else self.time
            self.stride = jump if 0 < jump < self.stride else self.stride
        self.frame, self.time = frame, time


class Steps:
    """Takes every row in order, the empty ones too, and keeps the last of each track."""

    def __init__(self) -> None:
        self._clocks: dict[Any, _Clock] = defaultdict(_Clock)
        self._last: dict[tuple[Any, Any], Sample] = {}

    def seconds_to(self, sample: Sample) -> float:
        """The time since the track's row in the frame before; NaN if it has none there."""
        if math.isnan(sample.time):
            return math.nan
        (clock := self._clocks[sample.file]).tick(sample.frame, sample.time)
        if not sample.is_seen:
            return math.nan
        last, self._last[sample.key] = self._last.get(sample.key), sample
        if last and sample.time <= last.time:
            raise ValueError(
                f"{sample.file or 'the table'}: at {sample.time:g} s, expected a track of its own "
                "for each head, and times that rise"
            )
        return sample.time - last.time if last and last.time == clock.time_before else math.nan


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan
