import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from hpe_jax.io.pictures import as_picture, count_pages, read_pages

RAMPS = np.dstack([*np.meshgrid(np.linspace(0, 255, 48), np.linspace(0, 255, 32))] * 2)
PLAIN = RAMPS[..., :3].astype(np.uint8)


def gap(picture, expected=PLAIN):
    assert picture.shape == expected.shape and picture.dtype == np.uint8
    return np.abs(picture.astype(int) - expected).mean()


@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "tif", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_upright(tmp_path, kind, orientation):
    tagged = Image.fromarray(PLAIN)
    tagged.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(tagged)))
    (exif := Image.Exif())[0x0112] = orientation
    stored.save(path := tmp_path / f"a.{kind}", exif=exif.tobytes())
    assert gap(as_picture(path)) < 4 and gap(as_picture(Image.open(path))) < 4


@pytest.mark.parametrize("is_grey", [True, False])
@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        *((kind, "u2", 2**bits - 1) for kind in ("png", "tif") for bits in (8, 10, 12, 14, 16)),
        ("pnm", "u2", 4095),
        ("tif", "f4", 1),
        ("tif", "f4", 255),
    ],
)
def test_every_bit_depth_gives_the_plain_picture(tmp_path, kind, dtype, white, is_grey):
    plain = PLAIN[..., [0, 0, 0]] if is_grey else PLAIN
    stored = (plain[..., 0] if is_grey else plain[..., ::-1]) / 255 * white
    # An older OpenCV would write floats as LogLuv.
    plainly = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if dtype == "f4" else []
    cv2.imwrite(str(path := tmp_path / f"a.{kind}"), stored.astype(dtype), plainly)
    assert gap(as_picture(path), plain) < 1.5
    assert not is_grey or gap(as_picture(Image.open(path)), plain) < 1.5


def test_a_stuck_pixel_a_sign_and_double_precision_keep_the_picture(tmp_path):
    grey = cv2.resize(PLAIN[..., 0], (200, 200))
    (stuck := grey * np.uint16(16))[0, 0] = 65535
    for stored in (stuck, (grey * 256.0 - 32768).astype("i2"), grey / 255):
        cv2.imwrite(str(tmp_path / "a.tif"), stored)
        assert gap(as_picture(tmp_path / "a.tif"), np.dstack([grey] * 3)) < 1.5


def test_an_overshoot_and_a_white_below_255_keep_the_brightness(tmp_path):
    grey = PLAIN[..., 0]
    cv2.imwrite(str(tmp_path / "a.png"), (grey * 4.04).astype("u2"))
    (tmp_path / "a.pgm").write_bytes(b"P5 48 32 63\n" + (grey // 4).tobytes())
    for name in ("a.png", "a.pgm"):
        assert gap(as_picture(tmp_path / name), np.dstack([grey] * 3)) < 2


def test_a_grey_heic_of_ten_bits(tmp_path):
    Image.fromarray(PLAIN[..., 0] * np.uint16(257)).save(tmp_path / "a.heic")
    assert gap(as_picture(tmp_path / "a.heic"), PLAIN[..., [0, 0, 0]]) < 3


@pytest.mark.parametrize("kind", ["tif", "webp", "png", "avif", "heic", "mpo"])
def test_no_page_is_dropped(tmp_path, kind):
    pages = [PLAIN, 255 - PLAIN, PLAIN // 2]
    first, *others = map(Image.fromarray, pages)
    first.save(path := tmp_path / f"a.{kind}", save_all=True, append_images=others)
    assert max(map(gap, read_pages(path), pages)) < 5
    with pytest.raises(ValueError, match="has 3 pages"):
        as_picture(path)


def test_the_second_picture_in_a_phones_jpeg_is_no_page(tmp_path):
    depth = Image.new("RGB", (8, 8))
    Image.fromarray(PLAIN).save(
        path := tmp_path / "a.jpg", "MPO", save_all=True, append_images=[depth]
    )
    assert count_pages(path) == 1 and gap(as_picture(path)) < 3


@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "tif", "avif", "heic", "bmp"])
def test_a_picture_that_is_cut_short_is_refused(tmp_path, kind):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(path := tmp_path / f"a.{kind}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match="truncated"):
        as_picture(path)


def test_a_thread_of_a_picture_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 8 10000000 255\n")
    with pytest.raises(ValueError, match="65,535 px a side"):
        as_picture(tmp_path / "a.pgm")
