"""Pictures as RGB uint8 arrays."""

import math
import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

MOST_MEGAPIXELS, _LONGEST_SIDE = 150, 65_535
# OpenCV's flags for grey are the bits that reduce any picture.
_REDUCTIONS = {1: 0} | {n: getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{n}") for n in (2, 4, 8)}

# Before 5.1, OpenCV garbles a deep TIFF when it is asked for RGB.
_DEEP = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "GIF", "PPM", "JPEG2000", "TGA")
# What Pillow raises on a damaged file.
_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    RuntimeError,
    TypeError,
    LookupError,
    struct.error,
    cv2.error,
)

pillow_heif.register_heif_opener()
# Pillow's limit is lower than ours, which is checked.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module="PIL")


class _Tiff(TiffImagePlugin.TiffImageFile):
    """Pillow has no mode for some samples of 32 or 64 bits, but need only read their headers."""

    def _setup(self) -> None:
        try:
            super()._setup()
        except SyntaxError:
            tags, names = self.tag_v2, ExifTags.Base
            if max(tags[names.BitsPerSample]) < 32:
                raise
            self._mode, self._size = "RGB", (tags[names.ImageWidth], tags[names.ImageLength])


def decode_picture(data: bytes, name: object, reduction: int = 1) -> np.ndarray:
    """The (height, width, 3) pixels of an encoded picture; `name` is for the error message."""
    flags = cv2.IMREAD_COLOR_RGB | _REDUCTIONS[reduction]
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data else None
    if image is None:
        raise ValueError(f"{name}: not a picture, or a truncated one")
    return image


def read_picture(data: bytes, name: object) -> np.ndarray:
    """The same for a user's file: upright, of any format and bit depth, and not too large."""
    return read_reduced(data, name, math.inf)[0]


def read_reduced(data: bytes, name: object, least_side: float) -> tuple[np.ndarray, int]:
    """The same, and the factor by which a JPEG was reduced while keeping that long side."""
    with _opened(data, name) as image:
        if len(pages := _pages(image)) == 1:
            if image.format not in ("JPEG", "MPO"):
                return _page(image, data, pages[0]), 1
            reduction = max(n for n in _REDUCTIONS if n <= max(max(image.size) / least_side, 1))
            return decode_picture(data, name, reduction), reduction
    raise ValueError(
        f"{name}: has {len(pages)} pages or frames; hpe predict reads them all, "
        "or pass each as a PIL image"
    )


def count_pages(path: Path) -> int:
    """How many pages, or frames of an animation, a picture has."""
    with _opened(path, path) as image:
        return len(_pages(image))


def is_untimed_gif(path: Path) -> bool:
    """Whether this GIF has several frames and no times for them. FFmpeg takes those for one."""
    with suppress(ValueError, OSError), _opened(path, path) as image:
        return image.format == "GIF" and "duration" not in image.info and image.is_animated
    return False


def read_pages(path: Path) -> Iterator[np.ndarray]:
    """Each page in turn."""
    with _opened(data := path.read_bytes(), path) as image:
        if len(pages := _pages(image)) > 1:
            yield from (_page(image, data, page) for page in pages)
            return
    yield read_picture(data, path)


def as_picture(image: Any) -> np.ndarray:
    """The pixels of a path, a PIL image or an RGB uint8 array."""
    if isinstance(image, str | os.PathLike):
        return read_picture(Path(image).expanduser().read_bytes(), image)
    if isinstance(image, Image.Image):
        return _pixels_of(image)
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise ValueError(
            "expected a path, a PIL image or an RGB uint8 array (0–255) of shape "
            f"(height, width, 3), got {pixels.dtype} of shape {pixels.shape}"
        )
    # OpenCV would otherwise copy a view such as `image[..., ::-1]` for every crop.
    return np.ascontiguousarray(pixels)


def encode_signed(image: np.ndarray, ending: str, software: str) -> bytes:
    """Like `encode_picture`, with the program's name in the EXIF data."""
    (exif := Image.Exif())[ExifTags.Base.Software] = software
    kind, content = Image.registered_extensions()[ending.lower()], BytesIO()
    Image.fromarray(image).save(content, kind, exif=exif, quality=95, compress_level=1)
    return content.getvalue()


def encode_picture(image: np.ndarray, ending: str = ".jpg") -> bytes:
    """The file content for RGB pixels, in the format that `ending` names."""
    return cv2.imencode(ending, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()


@contextmanager
def _opened(source: bytes | Path, name: object) -> Iterator[Any]:
    with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        try:
            is_tiff = file.read(4) in TiffImagePlugin.PREFIXES
            file.seek(0)
            with _Tiff(file) if is_tiff else Image.open(file, formats=_FORMATS) as image:
                _check_size(image)
                yield image
        except Image.DecompressionBombError:
            limit = f"{MOST_MEGAPIXELS} megapixels, or of {_LONGEST_SIDE:,} px a side"
            raise ValueError(f"{name}: is over the limit of {limit}") from None
        except _DAMAGE:
            raise ValueError(f"{name}: not a picture, or a truncated one") from None


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MOST_MEGAPIXELS * 1e6 or max(image.size) > _LONGEST_SIDE:
        raise Image.DecompressionBombError


def _pages(image: Any) -> Sequence[int]:
    """Previews, masks, and the depth and gain maps in a phone's JPEG are no pages."""
    pages = range(getattr(image, "n_frames", 1))
    if image.format == "MPO":
        shapes = []
        with suppress(*_DAMAGE):
            for page in pages:
                shapes.append(image.seek(page) or (image.size, image.mode))
        image.seek(0)
        return [page for page, shape in enumerate(shapes) if shape == shapes[0]]
    if image.format != "TIFF":
        return pages
    kinds = [
        image.seek(page) or image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) for page in pages
    ]
    return [page for page in pages if not kinds[page] & 0b101] or pages


def _page(image: Any, data: bytes, page: int) -> np.ndarray:
    image.seek(page)
    _check_size(image)
    # Of colours with more than 8 bits, Pillow keeps the top 8, which may be all but empty.
    if image.format == "TIFF" and image.mode in ("RGB", "RGBA"):
        if max(image.tag_v2[ExifTags.Base.BitsPerSample]) > 8:
            stored = cv2.imdecodemulti(np.frombuffer(data, np.uint8), _DEEP, range=(page, page + 1))
            return _as_rgb(stored[1][0])
    elif image.format in ("PNG", "PPM", "JPEG2000") and not getattr(image, "is_animated", False):
        if (pixels := cv2.imdecode(np.frombuffer(data, np.uint8), _DEEP)) is None:
            raise EOFError
        # OpenCV does not stretch a PNM file whose white is below 255.
        if image.format != "PPM" or pixels.dtype != np.uint8:
            return _as_rgb(pixels)
    return _pixels_of(image)


def _pixels_of(image: Image.Image) -> np.ndarray:
    upright = ImageOps.exif_transpose(image)
    upright.info.pop("transparency", None)
    if upright.mode.startswith(("I", "F")):
        return _as_rgb(np.asarray(upright))
    return np.array(upright.convert("RGB"))


def _as_rgb(values: np.ndarray) -> np.ndarray:
    """Of grey or BGR values of any depth."""
    change = cv2.COLOR_GRAY2RGB if values.ndim == 2 else cv2.COLOR_BGR2RGB
    return cv2.cvtColor(_in_8_bits(values), change)


def _in_8_bits(values: np.ndarray) -> np.ndarray:
    """Cameras store 10, 12 or 14 bits in 16 without saying so, and floats run to 1 or to 255."""
    if values.dtype == np.uint8:
        return values
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    # A few stuck pixels do not set the scale.
    low, high = np.quantile(values[values != 0], (1e-4, 1 - 1e-4)) if values.any() else (0, 0)
    values, top = values - min(low, 0), float(high - min(low, 0))
    # Lossy coding overshoots white a little.
    white = max(top, 1) if top < 16 else 4 ** max(4, math.ceil(math.log(top / 1.1, 4)))
    return (values * (256 / white)).clip(0, 255).astype(np.uint8)
