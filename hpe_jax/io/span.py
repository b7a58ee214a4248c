"""A part of a video."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Span:
    """Every `stride`-th frame from `start` up to `end`, which are seconds from the first frame."""

    start: float = 0.0
    end: float = math.inf
    stride: int = 1

    def __post_init__(self) -> None:
        if not (0 <= self.start < self.end and self.stride >= 1):
            raise ValueError("expected seconds with 0 ≤ --start < --end, and a --stride from 1")

    def of(self, frames: Iterator[tuple[float, Any]]) -> Iterator[tuple[int, float, Any]]:
        """The chosen frames, with their numbers among all."""
        first = None
        for number, (seconds, frame) in enumerate(frames):
            # Times are compared as they are written.
            if round(seconds, 4) >= self.end:
                break
            if round(seconds, 4) >= self.start:
                first = number if first is None else first
                if (number - first) % self.stride == 0:
                    yield number, seconds, frame
