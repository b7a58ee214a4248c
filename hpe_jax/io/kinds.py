"""What a file holds, by its name."""

import os

_PICTURES = ".jpg .jpeg .jpe .jfif .png .webp .bmp .tif .tiff .heic .heif .avif .ppm .pgm"
_VIDEOS = ".mp4 .m4v .mov .mkv .webm .avi .wmv .mpg .mpeg .mts .m2ts .ts .flv .ogv .3gp .gif"


def is_picture(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith(tuple(_PICTURES.split()))


def is_video(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith(tuple(_VIDEOS.split()))
