"""Whether a video file ends too early. FFmpeg takes an early end for the end."""

import math
import re
from pathlib import Path
from typing import Any

import av

_END_BYTES = 2**17
_SEGMENT, _ASF_PROPERTIES = bytes.fromhex("18538067"), bytes.fromhex("a1dcab8c47a9cf11")
# Without the frames that it refers to, the last one is still decoded.
_ALL_FRAMES = {"flags": "+output_corrupt", "flags2": "+showall"}


def ends_early(path: Path, kind: str) -> bool:
    """`kind` is FFmpeg's name for the container. False if that gives no way to tell."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(size - _END_BYTES, 0))
        tail = file.read()
    if kind == "avi":
        return size + 1 < int.from_bytes(head[4:8], "little") + 8 < 2**32
    if kind == "asf":
        return size < int.from_bytes(head.partition(_ASF_PROPERTIES)[2][32:40], "little")
    if kind.startswith("matroska"):
        return _matroska_end(path, size) > size
    if kind == "nut":
        # The last thing is an index, which ends with its own length.
        with path.open("rb") as file:
            file.seek(max(size - int.from_bytes(tail[-12:-4]), 0))
            return file.read(2) != b"NX"
    if kind in ("mjpeg", "jpeg_pipe", "mpjpeg"):
        return tail.rfind(b"\xff\xd9") < max(tail.rfind(b"\xff\xd8\xff"), 0)
    if kind in ("mpegts", "hevc"):
        # A download that was broken off may have its full size, in zeros.
        return not any(tail[-1024:])
    if kind == "gif":
        return b"\0;" not in tail[-16:]
    if kind == "ogg":
        page = tail[tail.rfind(b"OggS\0") :].ljust(27, b"\xff")
        return not page[5] & 4 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
    if kind == "mpeg":
        end, packet = tail.rfind(b"\0\0\1\xba"), re.compile(rb"(?s)\x00\x00\x01[\xbb-\xff](..)")
        while match := packet.search(tail, end):
            end = match.end() + int.from_bytes(match[1])
        return end > len(tail)
    return False


def is_part_of_a_frame(stream: Any, key: Any, last: Any) -> bool:
    """Whether the last packet is only a part of its frame, which H.265's decoder does not tell.

    It then reads on past the packet's end, so that the frame depends on what is put there.
    """

    def pixels(filling: bytes, checks: str = "0") -> list[bytes]:
        decoder: Any = av.CodecContext.create(stream.codec_context.name, "r")
        decoder.extradata, decoder.thread_count = stream.codec_context.extradata, 1
        decoder.options = _ALL_FRAMES | {"err_detect": checks}
        packets = [key] * (key is not last) + [av.Packet(bytes(last) + filling), None]
        return [f.to_ndarray(format="rgb24").tobytes() for p in packets for f in decoder.decode(p)]

    try:
        pixels(b"", "explode")
        return pixels(b"\x55" * 64) != pixels(b"\xaa" * 64)
    except av.FFmpegError:
        return True


def _matroska_end(path: Path, size: int) -> float:
    """Where the last element ends. A live recording states the lengths of its smallest alone."""
    with path.open("rb") as file:
        start = 0
        while header := file.read(12):
            if header[0] < 0x10:
                return math.inf
            name = 9 - header[0].bit_length()
            width = 9 - header.ljust(12, b"\x80")[name].bit_length()
            unknown = 2 ** (7 * width) - 1
            length = int.from_bytes(header[name : name + width]) & unknown
            start += name + width + length * (length != unknown)
            if start >= size or (header[:name] == _SEGMENT and length != unknown):
                break
            file.seek(start)
    return start
