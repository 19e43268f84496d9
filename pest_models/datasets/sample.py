"""The built-in sample: drawn, not photographed, and saved the way real datasets are."""

import shutil
from pathlib import Path

import numpy as np
from lxml import etree
from PIL import Image

from pest_models.datasets.cores import on_every_core
from pest_models.datasets.sample_aphids import Aphid, draw_aphids
from pest_models.datasets.sample_leaves import CONDITIONS, draw_leaf
from pest_models.datasets.settings import Kind

QUALITY = 90


def write_sample(folder: Path, kind: Kind, tiny: bool) -> None:
    if not tiny:
        (write_aphids if kind == "detector" else write_leaves)(folder)
    elif kind == "detector":
        write_aphids(folder, photos=14, side=192)
    else:
        write_leaves(folder, per_class=7, side=96)


def write_aphids(folder: Path, photos: int = 44, seed: int = 0, side: int = 384) -> None:
    """Two species in the VOC devkit's layout, then an exact and a mirrored copy."""
    for name in ("JPEGImages", "Annotations"):
        (folder / name).mkdir(parents=True, exist_ok=True)

    def write(number: int) -> None:
        # One photo in twenty has none, as in the field.
        pixels, aphids = draw_aphids(np.random.default_rng([seed, 0, number]), side, number % 20 != 19)
        _write_voc(folder, f"wheat_{number:03}", pixels, aphids)
        if number == 0:
            _write_voc(folder, f"wheat_{number:03} (1)", pixels, aphids)
        if number == 1:
            mirrored = [a._replace(xmin=side - a.xmax, xmax=side - a.xmin) for a in aphids]
            _write_voc(folder, f"wheat_{number:03}_mirrored", pixels[:, ::-1], mirrored)

    list(on_every_core(write, range(photos), "Drawing the sample"))


def write_leaves(folder: Path, per_class: int = 32, seed: int = 0, side: int = 192) -> None:
    """Five classes as folders, then an exact, a turned and a shrunken copy."""
    files = []
    for position, condition in enumerate(CONDITIONS):
        (folder / condition).mkdir(parents=True, exist_ok=True)
        for number in range(per_class):
            file = folder / condition / f"leaf_{position * per_class + number:03}.jpg"
            pixels = draw_leaf(np.random.default_rng([seed, 1, position, number]), side, condition)
            Image.fromarray(pixels).save(file, quality=QUALITY)
        files.append(file)
    exact, turned, shrunken = files[:3]
    shutil.copyfile(exact, exact.with_stem(f"{exact.stem} (1)"))
    with Image.open(turned) as image:
        image.rotate(90).save(turned.with_stem(f"{turned.stem}_turned"), quality=75)
    with Image.open(shrunken) as image:
        image.resize((side * 3 // 4,) * 2).save(shrunken.with_stem(f"{shrunken.stem}_small"), quality=75)


def _write_voc(folder: Path, stem: str, pixels: np.ndarray, aphids: list[Aphid]) -> None:
    def add(parent: etree._Element, tag: str, **fields: object) -> etree._Element:
        element = etree.SubElement(parent, tag)
        for name, value in fields.items():
            etree.SubElement(element, name).text = str(value)
        return element

    Image.fromarray(pixels).save(folder / "JPEGImages" / f"{stem}.jpg", quality=QUALITY)
    root = etree.Element("annotation")
    etree.SubElement(root, "filename").text = f"{stem}.jpg"
    add(root, "size", width=pixels.shape[1], height=pixels.shape[0], depth=3)
    for aphid in aphids:
        corners = {name: f"{getattr(aphid, name):.1f}" for name in ("xmin", "ymin", "xmax", "ymax")}
        add(add(root, "object", name=aphid.species, difficult=0), "bndbox", **corners)
    (folder / "Annotations" / f"{stem}.xml").write_bytes(etree.tostring(root, pretty_print=True))
