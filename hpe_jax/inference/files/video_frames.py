"""The heads in a part of a video: tracked, or in the boxes that a table gives."""

from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hpe_jax.inference.estimator import Estimator
from hpe_jax.inference.files.given_boxes import Boxes, ByFrame
from hpe_jax.inference.files.inputs import Input, is_file, label_of
from hpe_jax.inference.results import Frame
from hpe_jax.io.box_tables import in_pixels
from hpe_jax.io.span import Span

Frames = Iterator[tuple[int, float, np.ndarray]]


def video_frames(
    estimator: Estimator,
    source: Input,
    boxes: ByFrame | None,
    span: Span,
    smooth: bool,
    lens: dict[str, Any],
) -> Generator[Frame]:
    """Frames have the numbers and times that they have in the whole video."""
    from hpe_jax.io.video import numbered_frames

    frames, number = numbered_frames(source, span), -1
    if boxes is None:
        yield from _tracked(estimator, frames, smooth=smooth, look_ahead=is_file(source), **lens)
        return
    for number, seconds, image in frames:
        corners, tracks = boxes.get(number, Boxes())
        try:
            heads = estimator(image, in_pixels(corners, image), **lens)
        except ValueError as error:
            raise ValueError(f"{label_of(source)}, frame {number}: {error}") from None
        heads = [replace(head, track=track) for head, track in zip(heads, tracks, strict=True)]
        yield Frame(number, seconds, heads, image)
    last = max(filter(None, boxes), default=0)
    if span.end == np.inf and last >= number + span.stride:
        raise ValueError(
            f"{label_of(source)}: ends before frame {last}, which has a box; frames count from 0"
        )


def _tracked(estimator: Estimator, frames: Frames, **options: Any) -> Iterator[Frame]:
    numbers = deque[int]()

    def timed() -> Iterator[tuple[float, np.ndarray]]:
        for number, seconds, image in frames:
            numbers.append(number)
            yield seconds, image

    for frame in estimator.track(timed(), **options):
        yield replace(frame, number=numbers.popleft())
