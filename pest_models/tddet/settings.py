"""A detector's settings and presets."""

from dataclasses import dataclass, field, replace
from typing import Literal

Architecture = Literal["td-det-fast", "td-det", "faster-rcnn", "retinanet", "fcos"]


@dataclass(frozen=True, kw_only=True)
class DetectorSettings:
    preset: Literal["fast", "paper-rv", "paper-pv"] = "fast"
    # td-det-fast trains on crops, the others on whole photos; the last three are torchvision's
    architecture: Architecture = "td-det-fast"
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"  # any timm network with a feature pyramid
    pretrained: bool = True  # start from the backbone's pretrained weights
    weights: str | None = None  # a local file of those weights, in place of the download
    tfpn: bool = True  # the transformer feature pyramid
    mtm: bool = True  # train coarse, then fine
    finest_stride: Literal[4, 8] = 4  # of the feature pyramid
    width: int = field(default=32, metadata={"ge": 8, "multiple_of": 8})  # channels of pyramid and head
    steps: int | None = field(default=None, metadata={"ge": 1})  # unset: follows the dataset, or `epochs`
    batch_size: int = field(default=16, metadata={"ge": 1})  # crops or photos a step, over all processes
    learning_rate: float = field(default=0.003, metadata={"gt": 0})  # the peak
    weight_decay: float = field(default=0.05, metadata={"ge": 0})  # Muon's on crops, SGD's on whole photos
    nms_iou: float = field(default=0.5, metadata={"gt": 0, "lt": 1})  # boxes that overlap more are one insect

    # On crops
    box_size: int = field(default=16, metadata={"ge": 4})  # photos are scaled to give the median box this
    crop_size: int = field(default=128, metadata={"ge": 64, "multiple_of": 32})  # raised if the boxes need it

    # On whole photos
    epochs: int = field(default=16, metadata={"ge": 1})  # passes over the training photos
    long_side: int = field(default=1333, metadata={"ge": 64})  # photos are scaled to fit within these two
    short_side: int = field(default=800, metadata={"ge": 64})  # MTM's coarse half uses half of each


PAPER_RV = DetectorSettings(
    preset="paper-rv",
    architecture="td-det",
    backbone="resnet50.tv_in1k",
    finest_stride=8,
    width=256,
    batch_size=1,
    learning_rate=0.0025,
    weight_decay=1e-4,
)
PRESETS = {
    "fast": DetectorSettings(),
    "paper-rv": PAPER_RV,
    "paper-pv": replace(PAPER_RV, preset="paper-pv", finest_stride=4),
}
