"""What a file is meant to hold, by its name."""

import os
import re

_PICTURES = (
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .bmp .tif .tiff .heic .heif .hif .avif "
    ".ppm .pgm .pnm .jp2 .j2k .tga"
)
_VIDEOS = (
    ".mp4 .m4v .mov .mkv .webm .avi .wmv .mpg .mpeg .mts .m2ts .ts .flv .ogv .3gp .gif .mxf .vob "
    ".f4v .3g2 .asf .wtv .dv .m2v .m2t .h264 .h265 .hevc .mjpeg .y4m .ivf .rmvb .insv .lrv .dav"
)


def is_picture(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith(tuple(_PICTURES.split()))


def is_named_like_video(name: str | os.PathLike[str]) -> bool:
    """Only so that a broken one is reported. FFmpeg says what else is a video."""
    return os.fspath(name).lower().endswith(tuple(_VIDEOS.split()))


def is_stream(name: object) -> bool:
    """Whether this is a URL, or `-` for standard input."""
    return isinstance(name, str) and bool(re.match(r"-$|[a-zA-Z]{2,}://", name))


def stream_name(url: str) -> str:
    """For tables and messages, and so without a password."""
    if url == "-":
        return "stdin"
    return re.sub(r"(?<=://)[^/]*@|(?i:(?<=[?&])(pass\w*|pwd|token|key)=[^&]*)", "", url)
