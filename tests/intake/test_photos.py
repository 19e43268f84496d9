import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from pest_models.datasets.photos import decode_photo, open_photo
from pest_models.errors import PestflowError

pillow_heif.register_heif_opener()


def marked(size=(96, 64)):
    """Grey, with red in the top left corner."""
    image = Image.new("RGB", size, (100, 100, 100))
    image.paste((250, 0, 0), (0, 0, size[0] // 3, size[1] // 4))
    return image


def saved(image, file_format, **options):
    image.save(file := io.BytesIO(), file_format, **options)
    return file


def distance(one, other):
    assert one.size == other.size
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_upright(file_format, orientation):
    stored = marked()
    exif = stored.getexif()
    exif[0x0112] = orientation
    photo = decode_photo(saved(stored, file_format, exif=exif.tobytes()))
    upright = ImageOps.exif_transpose(stored)
    assert distance(photo.image, upright) < 4
    assert (photo.width, photo.height) == upright.size


@pytest.mark.parametrize(
    ("mode", "file_format"),
    [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("RGBA", "WEBP"), ("RGB", "BMP")],
)
def test_colour_modes(mode, file_format):
    image = marked().quantize() if mode == "P" else marked().convert(mode)
    assert distance(open_photo(saved(image, file_format)), marked()) < 4


@pytest.mark.parametrize(
    ("value", "file_format"),
    [
        (np.uint8(128), "JPEG"),
        (np.uint16(128 * 257), "PNG"),
        (np.uint16(128 * 257), "TIFF"),
        (np.float32(0.502), "TIFF"),
    ],
)
def test_grey_keeps_its_brightness(value, file_format):
    assert (
        open_photo(saved(Image.fromarray(np.full((8, 8), value)), file_format)).getpixel((0, 0)) == (128,) * 3
    )


def test_transparent_pixels_are_white():
    assert open_photo(saved(Image.new("RGBA", (8, 8), (9, 9, 9, 0)), "PNG")).getpixel((0, 0)) == (255,) * 3


def test_mpo_gives_its_first_picture():
    photo = decode_photo(saved(marked(), "MPO", save_all=True, append_images=[Image.new("RGB", (16, 16))]))
    assert distance(photo.image, marked()) < 4 and photo.suffix == "jpg"


def test_reduced_decode_reports_the_full_size():
    photo = decode_photo(saved(marked((1600, 1200)), "JPEG"), at_least=200)
    assert (photo.image.size, photo.width, photo.height) == ((400, 300), 1600, 1200)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "HEIF"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.97])
def test_a_file_cut_short_is_refused_also_at_reduced_scale(file_format, share):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8))
    content = saved(noise, file_format).getvalue()
    with pytest.raises(PestflowError):
        open_photo(io.BytesIO(content[: int(len(content) * share)]), at_least=16)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = bytearray(saved(marked(), "PNG").getvalue())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(PestflowError, match="250 million pixels"):
        open_photo(io.BytesIO(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PestflowError, match=r"gone\.jpg: No such file"):
        open_photo(tmp_path / "gone.jpg")


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(500_000)], ids=["closed", "zeros"])
def test_a_jpeg_stump_is_refused_but_a_grey_or_padded_photo_is_not(ending):
    pixels = np.random.default_rng(0).integers(0, 256, (128, 128, 3), np.uint8)
    pixels[96:] = 128
    content = saved(Image.fromarray(pixels), "JPEG").getvalue()
    for whole in (content, content + ending):
        assert open_photo(io.BytesIO(whole)).getpixel((127, 127)) == (128, 128, 128)
    with pytest.raises(PestflowError, match="cut short"):
        open_photo(io.BytesIO(content[: len(content) // 2] + ending), at_least=16)
