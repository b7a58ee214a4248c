"""Videos, streams and cameras as RGB uint8 frames."""

import os
import ssl
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import av
import certifi
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from hpe_jax.io.ahead import read_ahead
from hpe_jax.io.kinds import is_stream, stream_name
from hpe_jax.io.pictures import MOST_MEGAPIXELS
from hpe_jax.io.progress import note
from hpe_jax.io.span import Span
from hpe_jax.io.video_decoding import decoded, with_times

VideoSource = str | os.PathLike[str] | int
"""A file, a URL, `-` for standard input, or a camera's number."""

_NETWORK = "http,https,httpproxy,tcp,tls,udp,rtp,srtp,rtsp,rtsps,rtmp,rtmps,srt,crypto"
_PATIENCE_SECONDS = 15
# FFmpeg also shows text files as if they were typed on a terminal.
_TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")
_PLAYLISTS = ("hls", "dash", "concat")


def timed_frames(source: VideoSource) -> Iterator[tuple[float, np.ndarray]]:
    """Each frame as a player shows it, with its seconds from the first.

    A file that is cut short or damaged gives the frames that it has, and then a `ValueError`.
    """
    return ((seconds, image) for _, seconds, image in numbered_frames(source, Span()))


def numbered_frames(source: VideoSource, span: Span) -> Iterator[tuple[int, float, np.ndarray]]:
    """The same for a part of the video. Numbers and times are those in the whole."""
    if isinstance(source, int):
        return span.of(_camera_frames(source))
    if is_stream(source):
        return read_ahead(_shown(str(source), stream_name(str(source)), span))
    return read_ahead(_shown(path := Path(source).expanduser(), path, span))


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


def holds_video(path: Path, *, in_folder: bool = False) -> bool:
    """Whether FFmpeg finds frames there. In a folder, stills and playlists do not count."""
    try:
        with _opened(path, path) as stream:
            kind = stream.container.format.name
            is_extra = kind in _PLAYLISTS or kind.endswith(("_pipe", "image2", "ico"))
            return bool(stream.codec_context.width) and not (in_folder and is_extra)
    except (ValueError, OSError):
        return False


@contextmanager
def _opened(source: Path | str | IO[bytes], name: object) -> Iterator[Any]:
    """The first video stream of a file, or of the stream that a string names."""
    # An absolute path is never read as a URL, and a playlist names only sources of its own kind.
    address, options, timeout = source, {"protocol_whitelist": "file"}, None
    if isinstance(source, Path):
        address = str(source.absolute())
    elif source == "-":
        address, options = "fd:", {"protocol_whitelist": "fd"}
    elif isinstance(source, str):
        authorities = ssl.get_default_verify_paths().cafile or certifi.where()
        options = {"protocol_whitelist": _NETWORK, "tls_verify": "1", "ca_file": authorities}
        timeout = _PATIENCE_SECONDS
    try:
        with av.open(
            address, "r", container_options=options, metadata_errors="replace", timeout=timeout
        ) as container:
            # The timestamps that FFmpeg would make up are in the order of decoding.
            make_up: Any = av.container.Flags.gen_pts
            container.flags &= ~make_up.value
            streams = _moving(container)
            if (
                not streams
                or not streams[0].codec_context
                or container.format.name in _TEXT_FORMATS
            ):
                raise ValueError(f"{name}: not a video, or a damaged one")
            streams[0].codec_context.thread_type = "AUTO"
            streams[0].codec_context.options["max_pixels"] = f"{MOST_MEGAPIXELS}000000"
            yield streams[0]
    except av.FFmpegError as error:
        if timeout:
            reason = (
                f"silent for {timeout} s" if isinstance(error, av.ExitError) else error.strerror
            )
            raise ValueError(f"{name}: this stream cannot be read ({reason})") from None
        if isinstance(error, FileNotFoundError):
            raise FileNotFoundError(f"{name}: no such file") from None
        if isinstance(error, PermissionError):
            raise ValueError(f"{name}: cannot be read ({error.strerror})") from None
        raise ValueError(f"{name}: not a video, or a damaged one") from None


def _moving(container: Any) -> list[Any]:
    cover = av.stream.Disposition.attached_pic
    return [stream for stream in container.streams.video if not stream.disposition & cover]


def _shown(source: Path | str, name: object, span: Span) -> Iterator[tuple[int, float, np.ndarray]]:
    converter, turn_deg = VideoReformatter(), None
    with _opened(source, name) as stream:
        if isinstance(source, Path) and (count := len(_moving(stream.container))) > 1:
            note(f"{name}: has {count} video streams, of which the first is read")
        for number, seconds, frame in span.of(with_times(decoded(stream, name), stream)):
            # A frame whose side data is read stays in memory until the garbage collector runs.
            if frame.rotation != turn_deg:
                turn_deg, stored = frame.rotation, frame.side_data.get("DISPLAYMATRIX")
                numbers = np.frombuffer(bytes(stored), np.int32) if stored else np.eye(3)
                matrix = numbers.reshape(3, 3)[:2, :2].astype(float)
            width = max(round(frame.width * min(stream.sample_aspect_ratio or 1, 16)), 1)
            image = converter.reformat(frame, width, format="rgb24").to_ndarray()
            yield number, seconds, _displayed(image, matrix)
    if turn_deg is None:
        raise ValueError(f"{name}: holds no frame" + f" from {span.start:g} s" * bool(span.start))


def _displayed(image: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The image turned and mirrored by a display matrix, whose scale is in the aspect ratio."""
    if matrix[0, 0] * matrix[1, 1] == matrix[0, 1] * matrix[1, 0]:
        return image
    turn = (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).T.round(4)
    if (turn == np.eye(2)).all():
        return image
    size = np.array(image.shape[1::-1])
    shown = (abs(turn) @ size).round().astype(int)
    transform = np.column_stack([turn, (shown - 1 - turn @ (size - 1)) / 2])
    return cv2.warpAffine(image, transform, shown.tolist())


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
