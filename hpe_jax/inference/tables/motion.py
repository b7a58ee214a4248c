"""The optional columns of angular velocity, and of the pose relative to a neutral one."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hpe_jax import rotations
from hpe_jax.inference.posing.batching import in_batches
from hpe_jax.inference.tables.steps import Sample, Steps
from hpe_jax.io.pose_rows import RELATIVE, VELOCITY, Row

_BATCHES = (16, 1024)


@dataclass(frozen=True)
class Motion:
    """Which of these columns are wanted."""

    velocity: bool = False
    neutral: Sequence[float] | None = None
    neutral_seconds: float | None = None

    def __post_init__(self) -> None:
        if self.neutral is not None and self.neutral_seconds is not None:
            raise ValueError("give the neutral pose or the seconds to take it from, not both")
        if self.neutral is not None and not (
            np.shape(self.neutral) == (3,) and np.isfinite(self.neutral).all()
        ):
            raise ValueError("expected the neutral pose as yaw, pitch and roll in degrees")
        if self.neutral_seconds is not None and not self.neutral_seconds > 0:
            raise ValueError(f"expected neutral seconds above 0, got {self.neutral_seconds}")

    @property
    def needs_times(self) -> bool:
        return self.velocity or self.neutral_seconds is not None

    @property
    def columns(self) -> tuple[str, ...]:
        is_relative = self.neutral is not None or self.neutral_seconds is not None
        return VELOCITY * self.velocity + RELATIVE * is_relative


@dataclass
class _Track:
    calibrated_at: float
    total: np.ndarray
    """The sum of its rotations before that time. The rotation nearest to it is their mean."""
    last: np.ndarray


class _Held(NamedTuple):
    row: Row
    track: _Track | None
    pair: np.ndarray
    """The track's rotation before, and this one."""
    seconds: float


class MotionRows:
    """Puts those cells into rows, after the first `width`, and keeps the rows in order.

    A row is held back for as long as the neutral pose of its track is still being taken.
    """

    def __init__(self, motion: Motion, width: int) -> None:
        self._motion, self._width, self._steps = motion, width, Steps()
        self._tracks: dict[tuple[Any, Any], _Track] = {}
        self._held = deque[_Held]()
        self._given = np.full((3, 3), np.nan)
        if motion.neutral is not None:
            self._given = _matrices([tuple(motion.neutral)])[0]

    def add(self, rows: list[Row]) -> list[Row]:
        """The rows that are ready now."""
        if not (rows and self._motion.columns):
            return rows
        samples = [*map(Sample.of, rows)]
        for row, sample, matrix in zip(
            rows, samples, _matrices([sample.angles for sample in samples]), strict=True
        ):
            self._hold(row, sample, matrix)
        ready = []
        while self._held:
            if (track := self._held[0].track) and not samples[-1].time >= track.calibrated_at:
                break
            ready.append(self._held.popleft())
        return self._filled(ready)

    def finish(self) -> list[Row]:
        """The rest."""
        rest, self._held = [*self._held], deque()
        return self._filled(rest)

    def _hold(self, row: Row, sample: Sample, matrix: np.ndarray) -> None:
        seconds = self._steps.seconds_to(sample) if self._motion.needs_times else math.nan
        track, before = None, matrix
        if self._motion.needs_times and sample.is_seen:
            end = sample.time + (self._motion.neutral_seconds or 0)
            track = self._tracks.setdefault(sample.key, _Track(end, np.zeros((3, 3)), matrix))
            before, track.last = track.last, matrix
            if sample.time < track.calibrated_at:
                track.total += matrix
        self._held.append(_Held(row, track, np.stack([before, matrix]), seconds))

    def _filled(self, held: list[_Held]) -> list[Row]:
        if not held:
            return []
        is_taken = self._motion.neutral_seconds is not None
        neutrals = [one.track.total if is_taken and one.track else self._given for one in held]
        parts = [one.pair for one in held], [one.seconds for one in held], neutrals
        arrays = [np.array(part, np.float32) for part in parts]
        cells = in_batches(lambda i: _cells(*(array[i] for array in arrays)), len(held), _BATCHES)
        wanted = [*map((VELOCITY + RELATIVE).index, self._motion.columns)]
        width = self._width
        return [
            [*row[:width], *[None] * (width - len(row)), *more, *row[width:]]
            for (row, *_), more in zip(held, cells[:, wanted].tolist(), strict=True)
        ]


def _matrices(angles: list[tuple[float, ...]]) -> np.ndarray:
    array = np.array(angles, np.float32)
    return in_batches(
        lambda rows: rotations.euler_to_matrix(array[rows], "yaw_first"), len(array), _BATCHES
    )


def _cells(pairs: np.ndarray, seconds: np.ndarray, neutrals: np.ndarray) -> np.ndarray:
    velocity = np.asarray(rotations.angular_velocity(pairs, np.outer(seconds, (0, 1))))[:, 0]
    neutral = rotations.nined_to_matrix(rotations.matrix_to_nined(neutrals))
    relative = rotations.compose(rotations.inverse(neutral), pairs[:, 1])
    speed = np.linalg.norm(velocity, axis=-1)
    return np.column_stack([velocity, speed, rotations.matrix_to_euler(relative, "yaw_first")])
