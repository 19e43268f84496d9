"""TD-Det's equations written the obvious way, on the same weights: an oracle, and the speed baseline."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from pest_models.tddet.paper import PaperTDDet
from pest_models.tddet.tfpn import CFRM, FTM, TFPN


def ftm(module: FTM, tokens: Tensor) -> Tensor:
    """Eq. 1, head by head."""
    queries, keys, values = module.query_key_value(module.attention_norm(tokens)).chunk(3, -1)
    heads = []
    for query, key, value in zip(
        *(part.chunk(module.heads, -1) for part in (queries, keys, values)), strict=True
    ):
        heads.append(torch.softmax(query @ key.transpose(1, 2) / math.sqrt(key.shape[-1]), -1) @ value)
    tokens = tokens + module.projection(torch.cat(heads, -1))
    return tokens + module.mlp(tokens)


def cfrm(module: CFRM, features: Tensor) -> Tensor:
    largest = functional.adaptive_max_pool2d(features, 1).flatten(1)
    mean = functional.adaptive_avg_pool2d(features, 1).flatten(1)
    return features * torch.sigmoid(module.relation(largest) + module.relation(mean))[..., None, None]


def tfpn(module: TFPN, levels: list[Tensor]) -> list[Tensor]:
    size = levels[1].shape[-2:]
    fused = module.fuse(
        torch.cat([functional.interpolate(level, size, mode="bilinear") for level in levels], 1)
    )
    attended = ftm(module.ftm, fused.flatten(2).transpose(1, 2)).transpose(1, 2).reshape(fused.shape)
    refined = cfrm(module.cfrm, attended)
    return [level + functional.interpolate(refined, level.shape[-2:], mode="bilinear") for level in levels]


def forward(network: PaperTDDet, photo: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """At each point of one photo: logits, distances to the four edges, centre-ness, x and y, level."""
    pyramid, top_down = network.pyramid, network.pyramid.top_down
    maps = top_down.trunk(top_down.normalise(photo).contiguous())
    levels = [lateral(features) for lateral, features in zip(top_down.laterals, maps, strict=True)]
    for index in range(len(levels) - 2, -1, -1):
        levels[index] = levels[index] + functional.interpolate(levels[index + 1], levels[index].shape[-2:])
    levels = [output(level) for output, level in zip(pyramid.outputs, levels, strict=True)]
    levels.append(pyramid.coarser[0](levels[-1]))
    if len(levels) < 5:
        levels.append(pyramid.coarser[1](levels[-1].relu()))
    if pyramid.tfpn:
        levels = tfpn(pyramid.tfpn, levels)

    rows = []
    for index, (level, stride) in enumerate(zip(levels, pyramid.strides, strict=True)):
        for_box = network.box_tower(level)
        y, x = torch.meshgrid(
            *(torch.arange(side, device=photo.device) for side in level.shape[-2:]), indexing="ij"
        )
        rows.append(
            (
                network.classes(network.class_tower(level))[0].flatten(1).T,
                (network.distances(for_box) * network.scales[index]).exp()[0].flatten(1).T * stride,
                network.centreness(for_box).flatten(),
                torch.stack([x.flatten(), y.flatten()], 1) * stride + stride / 2,
                torch.full((x.numel(),), index, device=photo.device),
            )
        )
    logits, distances, centreness, points, level_of_point = (
        torch.cat(column) for column in zip(*rows, strict=True)
    )
    return logits, distances, centreness, points, level_of_point


def loss(network: PaperTDDet, photo: Tensor, boxes: Tensor, labels: Tensor) -> Tensor:
    """Eq. 2 to 5, with FCOS's assignment as a table of every point against every box."""
    logits, distances, centreness, points, level = forward(network, photo)
    strides = network.pyramid.strides
    limits = torch.tensor([0, *(8 * stride for stride in strides[:-1]), math.inf], device=photo.device)
    edges = torch.cat([points[:, None] - boxes[:, :2], boxes[:, 2:] - points[:, None]], -1)
    reach = edges.amax(-1)
    suits = (edges.amin(-1) > 0) & (reach > limits[level, None]) & (reach <= limits[level + 1, None])
    smallest, owner = torch.where(suits, (boxes[:, 2:] - boxes[:, :2]).prod(1), math.inf).min(1)
    positive = smallest.isfinite()
    count = positive.sum().clamp(min=1)

    is_class = functional.one_hot(labels[owner], logits.shape[1]).bool() & positive[:, None]
    right = torch.where(is_class, logits.sigmoid(), 1 - logits.sigmoid())
    focal = -(torch.where(is_class, 0.25, 0.75) * (1 - right) ** 2 * right.log()).sum() / count

    wanted, found = edges[positive, owner[positive]], distances[positive]
    across, down = wanted[:, 0::2].clamp(min=1), wanted[:, 1::2].clamp(min=1)
    central = (across.amin(1) / across.amax(1) * down.amin(1) / down.amax(1)).sqrt()
    shared, wanted_area, found_area = (
        (sides[:, 0] + sides[:, 2]) * (sides[:, 1] + sides[:, 3])
        for sides in (wanted.minimum(found), wanted, found)
    )
    box = -(central * (shared / (wanted_area + found_area - shared)).log()).sum() / central.sum()
    predicted = centreness[positive].sigmoid()
    centre = -(central * predicted.log() + (1 - central) * (1 - predicted).log()).sum() / count
    return focal + box + centre
