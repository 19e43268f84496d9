"""Detections with their photos as a COCO or VOC dataset, to correct in a labelling tool and train on."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from lxml import etree
from PIL import ExifTags, Image

from pest_models.datasets.file_names import folded, without_suffix
from pest_models.inference.answers import Answer

LONGEST_STEM = 200  # bytes; file systems allow 255


class Box(NamedTuple):
    label: str
    score: float
    xmin: float
    ymin: float
    xmax: float
    ymax: float


def boxes_of(answer: Answer, classes: Sequence[str]) -> Iterator[Box]:
    if answer.detections is not None:
        for corners, score, label in zip(*(part.tolist() for part in answer.detections), strict=True):
            yield Box(classes[label], round(score, 4), *(round(corner, 2) for corner in corners))


class Export(ABC):
    """All photos in one folder, as labelling tools want them."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        self.folder, self.classes = folder, list(classes)
        self.stems: set[str] = set()
        folder.mkdir()

    def add(self, answer: Answer, file: Path, image: Image.Image) -> None:
        flat = without_suffix(answer.path).replace("/", "_").replace("\\", "_")
        stem = wanted = (
            "".join(filter(str.isprintable, flat)).encode()[-LONGEST_STEM:].decode(errors="ignore")
        )
        copies = 1
        while folded(stem) in self.stems:
            copies += 1
            stem = f"{wanted}-{copies}"
        self.stems.add(folded(stem))
        self.describe(self._copy(file, image, stem), image.size, list(boxes_of(answer, self.classes)))

    @abstractmethod
    def describe(self, name: str, size: tuple[int, int], boxes: list[Box]) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    def _copy(self, file: Path, image: Image.Image, stem: str) -> str:
        """Tools disagree on EXIF rotation and few read HEIC, so such a photo is saved anew, upright."""
        with Image.open(file) as stored:
            suffix = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png"}.get(str(stored.format))
            try:
                as_it_is = suffix and stored.getexif().get(ExifTags.Base.Orientation, 1) == 1
            except SyntaxError:  # broken EXIF
                as_it_is = False
        name = f"{stem}{suffix if as_it_is else '.jpg'}"
        if as_it_is:
            shutil.copyfile(file, self.folder / name)
        else:
            image.save(self.folder / name, quality=97, subsampling=0)
        return name


class VocExport(Export):
    def describe(self, name: str, size: tuple[int, int], boxes: list[Box]) -> None:
        root = etree.Element("annotation")
        _add_texts(root, filename=name)
        _add_texts(etree.SubElement(root, "size"), width=size[0], height=size[1], depth=3)
        for box in boxes:
            element = etree.SubElement(root, "object")
            _add_texts(element, name=box.label, pose="Unspecified", truncated=0, difficult=0, score=box.score)
            _add_texts(
                etree.SubElement(element, "bndbox"),
                xmin=box.xmin,
                ymin=box.ymin,
                xmax=box.xmax,
                ymax=box.ymax,
            )
        xml = etree.tostring(root, encoding="utf-8", pretty_print=True)
        (self.folder / name).with_suffix(".xml").write_bytes(xml)

    def finish(self) -> None:
        """Each photo's file is complete already."""


class CocoExport(Export):
    """Entries wait on disk, as a large job has millions."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        super().__init__(folder, classes)
        self.counts = {"images": 0, "annotations": 0}
        self.sections = {name: TemporaryFile(dir=folder.parent) for name in self.counts}  # noqa: SIM115

    def describe(self, name: str, size: tuple[int, int], boxes: list[Box]) -> None:
        image = self._append("images", file_name=name, width=size[0], height=size[1])
        for box in boxes:
            width, height = round(box.xmax - box.xmin, 2), round(box.ymax - box.ymin, 2)
            self._append(
                "annotations",
                image_id=image,
                category_id=self.classes.index(box.label) + 1,
                bbox=[box.xmin, box.ymin, width, height],
                area=round(width * height, 2),
                iscrowd=0,
                segmentation=[],
                score=box.score,
            )

    def finish(self) -> None:
        categories = [{"id": number, "name": name} for number, name in enumerate(self.classes, start=1)]
        with (self.folder / "annotations.json").open("wb") as document:
            document.write(f'{{"info": {{}}, "licenses": [], "categories": {json.dumps(categories)}'.encode())
            for name, entries in self.sections.items():
                with entries:
                    entries.seek(0)
                    document.write(f',\n"{name}": ['.encode())
                    shutil.copyfileobj(entries, document)
                    document.write(b"]")
            document.write(b"}\n")

    def _append(self, section: str, **entry: object) -> int:
        self.counts[section] = number = self.counts[section] + 1
        self.sections[section].write(f"{',' * (number > 1)}\n{json.dumps({'id': number, **entry})}".encode())
        return number


EXPORTS: dict[str, type[Export]] = {"coco": CocoExport, "voc": VocExport}


def _add_texts(parent: etree._Element, **texts: object) -> None:
    for tag, text in texts.items():
        etree.SubElement(parent, tag).text = str(text)
