"""Videos and cameras as RGB uint8 frames."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from hpe_jax.io.ahead import read_ahead

_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_TICKS = 90_000


def timed_frames(source: str | os.PathLike[str] | int) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame of a file or a camera as a player shows it, with its seconds from the first."""
    if isinstance(source, int):
        return _camera_frames(source)
    return read_ahead(_file_frames(Path(source).expanduser()))


def read_frames(
    file: IO[bytes], wanted: Collection[int], name: object
) -> Iterator[tuple[int, np.ndarray]]:
    """The wanted frames that the video has, one at a time, with their numbers from 0."""
    numbers = range(max(wanted, default=-1) + 1)
    with _opened(file, name) as stream:
        for number, frame in zip(numbers, stream.container.decode(stream), strict=False):
            if number in wanted:
                yield number, frame.to_ndarray(format="rgb24")


def count_frames(path: Path) -> int | None:
    """What the file's header says, if anything."""
    with _opened(path, path) as stream:
        return stream.frames or None


class VideoWriter:
    """An H.264 MP4 that browsers play, with each frame at its own time."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._container = av.open(str(path.absolute()), "w", "mp4", {"movflags": "faststart"})
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast"})
        self._stream.codec_context.time_base, self._tick = Fraction(1, _TICKS), -1

    def write(self, seconds: float, image: np.ndarray) -> None:
        if self._tick < 0:
            # The colour planes have half the size, so the sides must be even.
            self._stream.height, self._stream.width = (side + side % 2 for side in image.shape[:2])
        frame = av.VideoFrame.from_ndarray(image, format="rgb24")
        frame.pts = self._tick = max(round(seconds * _TICKS), self._tick + 1)
        frame.time_base = Fraction(1, _TICKS)
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._tick >= 0:
            self._container.mux(self._stream.encode())
        self._container.close()


@contextmanager
def _opened(file: Path | IO[bytes], name: object) -> Iterator[Any]:
    """The first video stream."""
    # An absolute path is never read as a URL, and a playlist may name nothing but files.
    source = str(file.absolute()) if isinstance(file, Path) else file
    try:
        with av.open(source, "r", container_options={"protocol_whitelist": "file"}) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            yield container.streams.video[0]
    except FileNotFoundError:
        raise FileNotFoundError(f"{name}: no such file") from None
    except (av.FFmpegError, IndexError):
        raise ValueError(f"{name}: not a video, or a damaged one") from None


def _file_frames(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    start, converter = None, VideoReformatter()
    with _opened(path, path) as stream:
        for number, frame in enumerate(stream.container.decode(stream)):
            seconds = number / (stream.guessed_rate or 25) if frame.pts is None else frame.time
            start = seconds if start is None else start
            width = round(frame.width * (stream.sample_aspect_ratio or 1))
            image = converter.reformat(frame, width, format="rgb24").to_ndarray()
            turn = _TURNS.get(round(frame.rotation / 90) % 4)
            yield float(seconds - start), image if turn is None else cv2.rotate(image, turn)
    if start is None:
        raise ValueError(f"{path}: holds no frame")


def _camera_frames(number: int) -> Iterator[tuple[float, np.ndarray]]:
    camera, start = cv2.VideoCapture(number), None
    try:
        while (frame := camera.read())[0]:
            now = time.monotonic()
            start = now if start is None else start
            yield now - start, cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB)
        raise OSError(
            f"camera {number}: " + ("cannot be opened" if start is None else "has stopped")
        )
    finally:
        camera.release()
