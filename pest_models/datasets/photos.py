"""Any supported photo as upright 8-bit RGB."""

import io
import os
import warnings
from contextlib import nullcontext
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from pest_models.errors import PestflowError

MAX_PIXELS = 250_000_000  # phone cameras reach 200 million
SUFFIX_OF_FORMAT = {"JPEG": "jpg", "PNG": "png", "WEBP": "webp", "TIFF": "tif", "BMP": "bmp", "HEIF": "heic"}
TURN_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # refused below instead

PhotoFile = str | os.PathLike[str] | IO[bytes]


class UnreadablePhoto(PestflowError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.reason = reason

    def __str__(self) -> str:
        return ": ".join(filter(None, self.args))


class Decoded(NamedTuple):
    image: Image.Image
    width: int  # of the upright photo at full scale
    height: int
    orientation: int  # EXIF: how the stored pixels were turned upright
    suffix: str  # of the real format, whatever the file is called


def open_photo(file: PhotoFile, at_least: int | None = None) -> Image.Image:
    """With `at_least`, a JPEG may decode at reduced scale, its short side no shorter than that."""
    return decode_photo(file, at_least).image


def decode_photo(file: PhotoFile, at_least: int | None = None) -> Decoded:
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else ""
    try:
        with open(file, "rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as stream:  # noqa: PTH123
            return _decode(stream, at_least)
    except UnidentifiedImageError:
        reason = "not a JPEG, PNG, WebP, TIFF, BMP or HEIC photo"
    except Image.DecompressionBombError:
        reason = f"over the limit of {MAX_PIXELS // 10**6} million pixels"
    except PestflowError as error:
        reason = str(error)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:  # what the decoders raise
        reason = getattr(error, "strerror", None) or f"damaged or cut short ({' '.join(str(error).split())})"
    raise UnreadablePhoto(name, reason)


def _decode(stream: IO[bytes], at_least: int | None) -> Decoded:
    stream.seek(0)
    start = stream.read(8)
    if not start:
        raise PestflowError("the file is empty")
    formats = [name for name in SUFFIX_OF_FORMAT if name != "HEIF"]
    if start[4:] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
        formats = ["HEIF"]
    opened = Image.open(stream, formats=formats)
    width, height = opened.size
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    orientation = _orientation(opened)
    is_jpeg = opened.format in ("JPEG", "MPO")
    if at_least and is_jpeg:
        opened.draft("RGB", (at_least, at_least))
    opened.load()
    image = _as_rgb(opened)
    if is_jpeg and not opened.info.get("progressive"):
        _refuse_padded_stump(stream, image)
    if orientation != 1 and opened.format != "TIFF":  # Pillow turns a TIFF while it loads
        image = image.transpose(TURN_UPRIGHT[orientation])
        if orientation >= 5:
            width, height = height, width
    if image is opened and not is_jpeg:  # a WebP would be read again once its `info` is gone
        image = image.copy()
    image.info = {}  # or a copy saved from it could be turned again
    suffix = SUFFIX_OF_FORMAT["JPEG" if is_jpeg else str(opened.format)]
    return Decoded(image, width, height, orientation, suffix)


def _refuse_padded_stump(stream: IO[bytes], image: Image.Image) -> None:
    """A JPEG that was cut short and then closed, or filled with zeros, decodes without complaint.

    Closed, it ends in pure grey. Without that ending, only a stump runs out of data.
    """
    stream.seek(-16, os.SEEK_END)
    if image.getpixel((image.width - 1, image.height - 1)) == (128, 128, 128) or not any(stream.read()):
        stream.seek(0)
        bare = stream.read().rstrip(b"\0").removesuffix(b"\xff\xd9")
        again = Image.open(io.BytesIO(bare + bytes(16)), formats=["JPEG"])  # the decoder reads a little ahead
        again.draft("L", (1, 1))
        again.load()


def _orientation(image: Image.Image) -> int:
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    except SyntaxError:  # viewers show a photo with broken EXIF as it is stored
        return 1
    return int(orientation) if orientation in TURN_UPRIGHT else 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 65535 if image.mode != "F" else next((top for top in (1, 255) if values.max() <= top), 65535)
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
