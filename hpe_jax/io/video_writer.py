"""Writing a video that plays however the run ends."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from hpe_jax.io.signals import uninterrupted

_TICKS = 90_000
# The file grows a second at a time, each playable, and becomes an ordinary MP4 when it is closed.
_MP4 = {
    "movflags": "hybrid_fragmented+delay_moov",
    "frag_duration": "1000000",
    "flush_packets": "1",
}


class VideoWriter:
    """An H.264 MP4 that browsers play, with each frame at its own time from the first."""

    def __init__(self, path: Path, comment: str = "") -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path, self._tick, self._start, self._has_failed = path, -1, 0.0, False
        self._container = av.open(str(path.absolute()), "w", "mp4", container_options=_MP4)
        self._container.metadata["comment"] = comment
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast"})
        self._stream.codec_context.time_base = Fraction(1, _TICKS)

    def write(self, seconds: float, image: np.ndarray) -> None:
        with self._writing():
            if self._tick < 0:
                self._start = seconds
                # The colour planes have half the size, so the sides must be even.
                self._stream.height, self._stream.width = (n + n % 2 for n in image.shape[:2])
            frame = av.VideoFrame.from_ndarray(image, format="rgb24")
            frame.pts = self._tick = max(round((seconds - self._start) * _TICKS), self._tick + 1)
            frame.time_base = Fraction(1, _TICKS)
            self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        if not self._has_failed:
            with self._writing():
                if self._tick >= 0:
                    self._container.mux(self._stream.encode())
                self._container.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with uninterrupted():
            try:
                yield
            except av.FFmpegError as error:
                self._has_failed = True
                with suppress(av.FFmpegError):
                    self._container.close()
                with suppress(OSError):
                    _keep_whole_fragments(self._path)
                raise OSError(f"{self._path}: cannot be written ({error.strerror})") from None


def _keep_whole_fragments(path: Path) -> None:
    start, whole, size = 0, 0, path.stat().st_size
    with path.open("r+b") as file:
        while len(header := file.read(8)) == 8:
            length, kind = struct.unpack(">I4s", header)
            if length < 8 or (start := file.seek(start + length)) > size:
                break
            whole = start if kind == b"mdat" else whole
        file.truncate(whole)
    if not whole:
        path.unlink()
