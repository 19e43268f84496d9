"""PASCAL VOC: one XML file a photo, in the devkit's folders or beside the photos."""

import sys

from lxml import etree

from pest_models.datasets.file_names import file_of, folded, without_suffix
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.labels import Box, Labels, claimed_frame, is_set, number
from pest_models.datasets.problems import NOTED, Fault
from pest_models.progress import track

MAX_MEGABYTES = 20  # about 80,000 boxes
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(contents: Contents, one_based: bool) -> dict[str, Labels]:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    labels, written_names = {}, {}
    files = contents.ending_in(".xml")
    for file in track(files, "Reading VOC files", len(files)):
        written_names[file] = ""
        try:
            root = _parse(contents.read(file, MAX_MEGABYTES), parser)
            if _tag(root) != "annotation":
                del written_names[file]
                continue
            fields = _children(root)
            written_names[file] = file_of(_text(fields, "filename").replace("\\", "/"))
            size = _children(fields["size"]) if "size" in fields else {}
            frame = claimed_frame(_text(size, "width"), _text(size, "height"))
            objects = root.iter("{*}object", "{*}Object", "{*}OBJECT")
            labels[file] = Labels(boxes=[_box(element, one_based) for element in objects], frame=frame)
        except Fault as fault:
            labels[file] = Labels(fault=str(fault))

    paired = contents.index.pair(written_names)
    for file, written in written_names.items():
        stems = {folded(without_suffix(file_of(name))) for name in (written, *paired[file])}
        if written and len(paired[file]) == 1 and len(stems) > 1 and folded(written) not in stems:
            contents.report(paired[file][0], f"{file} has its name, but calls the photo {written}", NOTED)
    return contents.assign(labels, paired)


def _parse(content: bytes, parser: etree.XMLParser) -> etree._Element:
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise Fault(f"the XML is damaged or cut short ({' '.join(str(error.msg).split())})") from None
    if next(root.iter(etree.Entity), None) is not None:
        raise Fault("the XML uses entities, which are never resolved")
    return root


def _box(element: etree._Element, one_based: bool) -> Box:
    fields = _children(element)  # not its descendants: a <part> has a name and a box of its own
    label = _text(fields, "name")
    if not label or "bndbox" not in fields:
        raise Fault(f"the object on line {element.sourceline} has no {'<bndbox>' if label else '<name>'}")
    corners = _children(fields["bndbox"])
    xmin, ymin, xmax, ymax = (number(_text(corners, corner), corner) for corner in CORNERS)
    if one_based:  # the lesser corner, also where the two are swapped
        xmin, xmax = min(xmin, xmax) - 1, max(xmin, xmax)
        ymin, ymax = min(ymin, ymax) - 1, max(ymin, ymax)
    return Box(sys.intern(label), xmin, ymin, xmax, ymax, difficult=is_set(_text(fields, "difficult")))


def _tag(element: etree._Element) -> str:
    return element.tag.rpartition("}")[2].lower()


def _children(element: etree._Element) -> dict[str, etree._Element]:
    return {_tag(child): child for child in element}


def _text(fields: dict[str, etree._Element], name: str) -> str:
    return (fields[name].text or "").strip() if name in fields else ""
