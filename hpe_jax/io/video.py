"""Videos as RGB uint8 frames."""

from collections.abc import Collection, Iterator
from typing import IO

import av
import numpy as np


def read_frames(
    file: IO[bytes], wanted: Collection[int], name: object
) -> Iterator[tuple[int, np.ndarray]]:
    """The wanted frames that the video has, one at a time, with their numbers from 0."""
    last = max(wanted, default=-1)
    try:
        with av.open(file, "r") as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            for number, frame in zip(range(last + 1), container.decode(stream), strict=False):
                if number in wanted:
                    yield number, frame.to_ndarray(format="rgb24")
    except (av.FFmpegError, IndexError):
        raise ValueError(f"{name}: not a video, or a damaged one") from None
