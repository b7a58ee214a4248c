"""Pictures as RGB uint8 arrays."""

import math
import os
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps

MOST_MEGAPIXELS = 150
# OpenCV's flags for grey are the bits that reduce any picture.
_REDUCTIONS = {1: 0} | {n: getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{n}") for n in (2, 4, 8)}

pillow_heif.register_heif_opener()


def decode_picture(data: bytes, name: object, reduction: int = 1) -> np.ndarray:
    """The (height, width, 3) pixels of an encoded picture; `name` is for the error message."""
    flags = cv2.IMREAD_COLOR_RGB | _REDUCTIONS[reduction]
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    if image is None:
        raise ValueError(f"{name}: not a picture, or a truncated one")
    return image


def read_picture(data: bytes, name: object) -> np.ndarray:
    """The same for a user's file, which may also be HEIC, or too large to decode."""
    return read_reduced(data, name, math.inf)[0]


def read_reduced(data: bytes, name: object, least_side: float) -> tuple[np.ndarray, int]:
    """The same, and the factor by which a JPEG was reduced while keeping that long side."""
    try:
        with Image.open(BytesIO(data)) as header:
            if header.width * header.height > MOST_MEGAPIXELS * 1e6:
                raise Image.DecompressionBombError
            if header.format == "HEIF":
                return np.asarray(header.convert("RGB")), 1
            most = max(header.size) / least_side if header.format in ("JPEG", "MPO") else 1
    except Image.DecompressionBombError:
        raise ValueError(f"{name}: is over the limit of {MOST_MEGAPIXELS} megapixels") from None
    except (OSError, ValueError, EOFError):
        raise ValueError(f"{name}: not a picture, or a truncated one") from None
    reduction = max(factor for factor in _REDUCTIONS if factor <= max(most, 1))
    return decode_picture(data, name, reduction), reduction


def as_picture(image: Any) -> np.ndarray:
    """The pixels of a path, a PIL image or an RGB uint8 array."""
    if isinstance(image, str | os.PathLike):
        return read_picture(Path(image).expanduser().read_bytes(), image)
    if isinstance(image, Image.Image):
        # Through the one decoder, which treats EXIF rotation and 16 bits as it does for a path.
        stored = BytesIO()
        ImageOps.exif_transpose(image).save(stored, "TIFF")
        return read_picture(stored.getvalue(), "the PIL image")
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise ValueError(
            "expected a path, a PIL image or an RGB uint8 array (0–255) of shape "
            f"(height, width, 3), got {pixels.dtype} of shape {pixels.shape}"
        )
    # OpenCV would otherwise copy a view such as `image[..., ::-1]` for every crop.
    return np.ascontiguousarray(pixels)


def encode_picture(image: np.ndarray, ending: str = ".jpg") -> bytes:
    """The file content for RGB pixels, in the format that `ending` names."""
    return cv2.imencode(ending, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
