"""Pictures as RGB uint8 arrays."""

import os
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

_ENDINGS = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".heic",
    ".heif",
    ".avif",
    ".ppm",
    ".pgm",
)


def is_picture(name: str | os.PathLike[str]) -> bool:
    """Whether a file's name is that of a picture."""
    return os.fspath(name).lower().endswith(_ENDINGS)


def decode_picture(data: bytes, name: object) -> np.ndarray:
    """The (height, width, 3) pixels of an encoded picture; `name` is for the error message."""
    image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) if data else None
    if image is None:
        raise ValueError(f"{name}: not a picture, or a truncated one")
    return image


def as_picture(image: Any) -> np.ndarray:
    """The pixels of a path, a PIL image or an RGB uint8 array."""
    if isinstance(image, str | os.PathLike):
        return decode_picture(Path(image).expanduser().read_bytes(), image)
    if isinstance(image, Image.Image):
        # Through the one decoder, which treats EXIF rotation and 16 bits as it does for a path.
        stored = BytesIO()
        ImageOps.exif_transpose(image).save(stored, "TIFF")
        return decode_picture(stored.getvalue(), "the PIL image")
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise ValueError(
            "expected a path, a PIL image or an RGB uint8 array of shape (height, width, 3), "
            f"got {pixels.dtype} of shape {pixels.shape}"
        )
    return pixels


def encode_picture(image: np.ndarray, ending: str = ".jpg") -> bytes:
    """The file content for RGB pixels, in the format that `ending` names."""
    return cv2.imencode(ending, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
