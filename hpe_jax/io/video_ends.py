"""Whether a video file ends where its container says. FFmpeg takes an early end for the end."""

import re
from pathlib import Path

_END_BYTES = 2**17
_SEGMENT, _ASF_PROPERTIES = bytes.fromhex("18538067"), bytes.fromhex("a1dcab8c47a9cf11")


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
        field = head.partition(_SEGMENT)[2][:8] or b"\xff"
        width = 9 - field[0].bit_length()
        # A length of all ones is unknown, as in a live recording.
        unknown = 2 ** (7 * width) - 1
        return size < int.from_bytes(field[:width]) & unknown < unknown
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
