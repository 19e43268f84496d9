"""torchvision's detectors on TD-Det's pyramid, so that T-FPN and MTM can be tried on them."""

from typing import Any

import torch
from accelerate.utils import convert_to_fp32
from torch import Tensor, nn
from torchvision.models.detection import FCOS, FasterRCNN, RetinaNet
from torchvision.models.detection.image_list import ImageList

from pest_models.inference.detector import LOWEST_SCORE
from pest_models.tddet.boxes import Annotated
from pest_models.tddet.pyramid import Pyramid
from pest_models.tddet.settings import DetectorSettings

Targets = list[dict[str, Tensor]]

MOST_BOXES = 10_000  # their default of 100 or 300 would cap the count


class NamedLevels(nn.Module):
    """The pyramid as torchvision expects a backbone."""

    def __init__(self, settings: DetectorSettings, finest_stride: int) -> None:
        super().__init__()
        self.pyramid, self.out_channels = Pyramid(settings, finest_stride), settings.width

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return {str(index): level for index, level in enumerate(self.pyramid(images.permute(0, 2, 3, 1)))}


class Untouched(nn.Module):
    """In place of torchvision's transform: the photos arrive scaled and padded."""

    def forward(self, images: Tensor, targets: Targets | None) -> tuple[ImageList, Targets | None]:
        return ImageList(images, [(images.shape[2], images.shape[3])] * len(images)), targets

    def postprocess(self, detections: Targets, *sizes: object) -> Targets:
        return detections


class Baseline(nn.Module):
    def __init__(self, settings: DetectorSettings, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.first_label = int(settings.architecture == "faster-rcnn")  # its class 0 is the background
        self.detector: Any
        if settings.architecture == "faster-rcnn":
            self.detector = FasterRCNN(
                NamedLevels(settings, 4),
                classes + 1,
                box_score_thresh=LOWEST_SCORE,
                box_nms_thresh=settings.nms_iou,
                box_detections_per_img=MOST_BOXES,
            )
            heads = [self.detector.rpn.head, self.detector.roi_heads.box_predictor]
        else:
            self.detector = {"fcos": FCOS, "retinanet": RetinaNet}[settings.architecture](
                NamedLevels(settings, 8),
                classes,
                nms_thresh=settings.nms_iou,
                detections_per_img=MOST_BOXES,
                topk_candidates=MOST_BOXES,
            )
            heads = [self.detector.head]
        self.detector.transform = Untouched()
        for head in heads:
            head.register_forward_hook(lambda _head, _inputs, outputs: convert_to_fp32(outputs))

    def forward(self, photos: Tensor, targets: Targets | None = None) -> Any:
        return self.detector(photos.permute(0, 3, 1, 2).float(), targets)

    def detect(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        """For a batch of one."""
        found = self(photo)[0]
        is_class = found["labels"][:, None] - self.first_label == torch.arange(
            self.classes, device=photo.device
        )
        return found["boxes"][None], (found["scores"][:, None] * is_class.float())[None]

    def targets(self, batch: list[Annotated]) -> Targets:
        return [
            {
                "boxes": torch.tensor(photo.boxes).float(),
                "labels": torch.tensor(photo.labels) + self.first_label,
            }
            for photo in batch
        ]

    def loss(self, network: nn.Module, photos: Tensor, targets: Targets) -> Tensor:
        """`network` is this module as the training loop wraps it."""
        return torch.stack(list(network(photos, targets).values())).sum()
