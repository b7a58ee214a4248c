"""Decoding a video stream to its end: each frame's time, and whether any are missing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av

from hpe_jax.io.video_ends import ends_early

_TRANSPORT_PACKET_BYTES = (188, 192, 204)


def decoded(stream: Any, name: object) -> Iterator[Any]:
    """Every frame that can be decoded; then a `ValueError` if the file is cut short or damaged."""
    container, count, faults = stream.container, 0, 0
    ends_in_packet, end, longest, last = False, 0.0, 0.0, None
    for packet in container.demux():
        if packet.size:
            ends_in_packet = packet.is_corrupt
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
        if packet.stream.index != stream.index:
            continue
        if stamp is not None:
            longest = max(longest, float((stamp - (last or stamp)) * packet.time_base))
            last = max(stamp, last or stamp)
        try:
            frames = packet.decode()
        except av.FFmpegError:
            # A recording of a broadcast may start before a key frame.
            frames, faults = [], faults + bool(count)
        for frame in frames:
            count, faults = count + 1, faults + frame.is_corrupt
            yield frame
    if count and (ends_in_packet or _promises_more(stream, end, longest)):
        raise ValueError(f"{name}: is cut short; its first {count} frames were read")
    if faults:
        raise ValueError(f"{name}: is damaged or cut short; {count} frames were read")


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


def _promises_more(stream: Any, end: float, longest: float) -> bool:
    """`end` is when the packets ended, and `longest` the longest gap between frames."""
    container = stream.container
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
    return bool(promised > end + 1.5 * longest + 0.02)
