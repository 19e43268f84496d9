"""torchvision's FCOS and Ultralytics' YOLO11n, each trained by its own code."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torchvision.models.detection import FCOS
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops.feature_pyramid_network import LastLevelP6P7
from torchvision.transforms.functional import to_tensor

from pest_models.datasets.photos import open_photo
from pest_models.datasets.tables import Dataset
from pest_models.inference.detector import Detections
from pest_models.metrics.detection import truths_of

Detect = Callable[[Image.Image], Detections]

MOST_BOXES, LOWEST_SCORE = 1000, 0.01  # their defaults would cost them AP on dense photos


def torchvision_fcos(classes: int) -> FCOS:
    """On ImageNet's ResNet-50. It scales photos to within 1333x800 itself."""
    backbone = resnet_fpn_backbone(
        backbone_name="resnet50",
        weights=None,
        returned_layers=[2, 3, 4],
        extra_blocks=LastLevelP6P7(256, 256),
    )
    imagenet = timm.create_model("resnet50.tv_in1k", pretrained=True).state_dict()
    backbone.body.load_state_dict({name: imagenet[name] for name in backbone.body.state_dict()})
    return FCOS(backbone, classes, detections_per_img=MOST_BOXES)


def detect_with(network: FCOS) -> Detect:
    @torch.inference_mode()
    def detect(photo: Image.Image) -> Detections:
        found = network.eval()([to_tensor(photo)])[0]
        return Detections(*(found[part].numpy() for part in ("boxes", "scores", "labels")))

    return detect


def train_fcos(dataset: Dataset, seconds: float) -> Detect:
    """SGD on one photo a step, warming up for a tenth of the budget and slowing for the last quarter."""
    torch.manual_seed(0)
    train, random = dataset.used("train"), np.random.default_rng(0)
    files, truths = train.files(), truths_of(train, dataset.classes())
    network = torchvision_fcos(len(dataset.classes()))
    learned = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.SGD(learned, 0.0025, momentum=0.9, weight_decay=1e-4)
    started, order = time.process_time(), []
    while (spent := (time.process_time() - started) / seconds) < 1:
        order = order or list(random.permutation(len(files)))
        index = order.pop()
        photo, boxes = to_tensor(open_photo(files[index])), torch.tensor(truths[index].boxes).float()
        if random.random() < 0.5:
            photo, boxes[:, [0, 2]] = photo.flip(-1), photo.shape[-1] - boxes[:, [2, 0]]
        optimizer.param_groups[0]["lr"] = 0.0025 * min(1, 1 / 3 + spent / 0.15) * (0.1 if spent > 0.75 else 1)
        loss = sum(
            network([photo], [{"boxes": boxes, "labels": torch.tensor(truths[index].labels)}]).values()
        )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(learned, 35)
        optimizer.step()
        optimizer.zero_grad()
        print(f"FCOS: {spent:.0%}, loss {loss.item():.3f}", flush=True)
    network.score_thresh = LOWEST_SCORE
    return detect_with(network)


def train_yolo(dataset: Dataset, epochs: int, folder: Path) -> Detect:
    """From random weights, at 640 px. Ultralytics is AGPL: install it for this benchmark only."""
    from ultralytics import YOLO

    for split in ("train", "val"):
        part = dataset.used(split)
        (folder / split).mkdir(parents=True, exist_ok=True)
        for index, (file, truth) in enumerate(
            zip(part.files(), truths_of(part, dataset.classes()), strict=True)
        ):
            photo = open_photo(file)
            photo.save(folder / split / f"{index}.png", compress_level=1)
            starts, ends = truth.boxes[:, :2] / photo.size, truth.boxes[:, 2:] / photo.size
            rows = np.column_stack([truth.labels, (starts + ends) / 2, ends - starts])
            np.savetxt(folder / split / f"{index}.txt", rows, "%g")
    description = {"path": str(folder.resolve()), "train": "train", "val": "val", "names": dataset.classes()}
    (folder / "data.yaml").write_text(json.dumps(description))
    model = YOLO("yolo11n.yaml")
    options = {"batch": 8, "nbs": 8, "val": False, "plots": False, "amp": False, "pretrained": False}
    model.train(data=folder / "data.yaml", epochs=epochs, project=folder.resolve(), device="cpu", **options)

    def detect(photo: Image.Image) -> Detections:
        found = model.predict(photo, conf=0.001, max_det=MOST_BOXES, verbose=False)[0].boxes
        return Detections(found.xyxy.numpy(), found.conf.numpy(), found.cls.numpy().astype(int))

    return detect
