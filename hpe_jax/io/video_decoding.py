"""Decoding a video stream to its end: each frame's time, and whether any are missing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from hpe_jax.io.video_ends import ends_early, is_part_of_a_frame

_TRANSPORT_PACKET_BYTES = (188, 192, 204)
# So many frames after the first key frame may refer to ones before it, and are not shown.
_LEADING_FRAMES = 8


@dataclass
class _Seen:
    """What a file's packets have shown so far."""

    stream: Any
    key: Any = None
    last: Any = None
    """The video's last packet, as `key` is that of its last key frame."""
    count: int = 0
    """Of the video's packets that are to be shown, from its first key frame."""
    is_corrupt: bool = False
    end: float = 0.0
    """The second at which the last packet of any stream ends."""
    latest: int | None = None
    longest: float = 0.0
    widest: int = 0
    """The most bytes from one frame to the next, as `longest` is the most seconds."""
    has_new_streams: bool = False

    def packets(self) -> Iterator[Any]:
        try:
            for packet in self.stream.container.demux():
                self._note(packet)
                if packet.stream.index == self.stream.index:
                    yield packet
        except IndexError:
            # PyAV's last step fails if a stream began after the file was opened.
            self.has_new_streams = True

    def _note(self, packet: Any) -> None:
        if not packet.size:
            return
        self.is_corrupt = packet.is_corrupt
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            self.end = max(self.end, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index != self.stream.index:
            return
        if stamp is not None:
            latest = self.latest or stamp
            self.longest = max(self.longest, float((stamp - latest) * packet.time_base))
            self.latest = max(stamp, latest)
        if self.last is not None and self.last.pos and packet.pos:
            self.widest = max(self.widest, packet.pos - self.last.pos)
        self.key, self.last = packet if packet.is_keyframe else self.key, packet
        self.count += self.key is not None and not packet.is_discard


def decoded(stream: Any, name: object) -> Iterator[Any]:
    """Every frame that can be decoded; then a `ValueError` if the file is cut short or damaged."""
    seen, count, faults = _Seen(stream), 0, 0
    for packet in seen.packets():
        try:
            frames = packet.decode()
        except av.FFmpegError:
            # A recording of a broadcast may start before a key frame.
            frames, faults = [], faults + bool(count)
        for frame in frames:
            count, faults = count + 1, faults + frame.is_corrupt
            yield frame
    if count and (seen.is_corrupt or _ends_within_a_frame(seen) or _promises_more(seen)):
        raise ValueError(f"{name}: is cut short; its first {count} frames were read")
    # H.265's decoder skips what it cannot decode, without an error.
    if faults or (stream.codec_context.name == "hevc" and seen.count > count + _LEADING_FRAMES):
        raise ValueError(f"{name}: is damaged or cut short; {count} frames were read")
    if stream.container.format.name == "gif" and count < stream.frames:
        raise ValueError(f"{name}: only {count} of its {stream.frames} frames play as a video")
    if count and _goes_on_elsewhere(seen):
        raise ValueError(
            f"{name}: goes on in another stream after {count} frames; give its parts one by one"
        )


def with_times(frames: Iterator[Any], stream: Any) -> Iterator[tuple[float, Any]]:
    """Seconds from the first frame, which always rise: where the clock restarts, they go on."""
    step = float(1 / (stream.guessed_rate or 25))
    seconds, shift = -step, None
    latest, falls = {"pts": None, "dts": None}, {"pts": 0, "dts": 0}
    for frame in frames:
        # As FFmpeg's players do, trust the kind of timestamp that has fallen less often.
        for kind, before in latest.items():
            if (stamp := getattr(frame, kind)) is not None:
                falls[kind] += before is not None and stamp <= before
                latest[kind] = stamp
        stamp = frame.dts if frame.pts is None or falls["dts"] < falls["pts"] else frame.pts
        if stamp is None:
            seconds += step
        else:
            clock = float(stamp * stream.time_base)
            if shift is None or clock + shift < seconds - 2 * step:
                shift = seconds + step - clock
            seconds = clock + shift if clock + shift > seconds + 1e-4 else seconds + 1e-3
        yield round(seconds, 9), frame


def _goes_on_elsewhere(seen: _Seen) -> bool:
    """As when the transport streams of two recorders were joined."""
    container = seen.stream.container
    has_others = seen.has_new_streams or len(container.streams.video) > 1
    left = (container.size or 0) - (seen.last.pos or math.inf)
    return container.format.name == "mpegts" and has_others and left > 3 * seen.widest


def _ends_within_a_frame(seen: _Seen) -> bool:
    """For the formats that state no length."""
    stream = seen.stream
    kind, size = stream.container.format.name, stream.container.size or 0
    if kind in ("yuv4mpegpipe", "dv", "obu"):
        return 0 < size != seen.last.pos + seen.last.size
    is_h265 = kind in ("hevc", "mpegts") and stream.codec_context.name == "hevc"
    return is_h265 and seen.key is not None and is_part_of_a_frame(stream, seen.key, seen.last)


def _promises_more(seen: _Seen) -> bool:
    stream, container = seen.stream, seen.stream.container
    kind, size = container.format.name, container.size or 0
    if (path := Path(container.name)).is_absolute() and path.is_file() and ends_early(path, kind):
        return True
    if kind == "mpegts":
        return size > 0 and all(size % length for length in _TRANSPORT_PACKET_BYTES)
    if kind.startswith("mov") and size > 0:
        return any(entry.pos + entry.size > size for entry in stream.index_entries)
    if container.format.flags & av.format.Flags.no_timestamps.value:
        return False
    promised = (
        stream.frames * stream.time_base
        if kind == "avi"
        else (container.duration or 0) / av.time_base
    )
    return bool(promised > seen.end + 1.5 * seen.longest + 0.02)
