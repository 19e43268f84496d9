"""Overlapping boxes: how much, and merging those that show one insect."""

import numpy as np


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def shared_areas(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For boxes (..., 4) that broadcast together."""
    sides = np.maximum(
        np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2]), 0
    )
    return sides[..., 0] * sides[..., 1]


def suppress(
    boxes: np.ndarray, scores: np.ndarray, iou: float, min_score: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Greedy non-maximum suppression: the indices kept, best first, and their voted boxes.

    A voted box is the score-weighted mean of a kept box and those it suppressed, which may score under
    `min_score`. Only boxes near in x are compared, which keeps a photo with thousands of insects quick.
    """
    by_x = np.argsort(boxes[:, 0] + boxes[:, 2], kind="stable")
    boxes, scores = boxes[by_x], scores[by_x]
    centres, sizes = (boxes[:, 0] + boxes[:, 2]) / 2, areas(boxes)
    reach = (boxes[:, 2] - boxes[:, 0]) / (2 * iou)  # no box further off can overlap by `iou`
    starts, stops = centres.searchsorted(centres - reach), centres.searchsorted(centres + reach, "right")
    free = np.ones(len(boxes), bool)
    kept, merged = [], []
    for index in np.argsort(-scores, kind="stable")[: (scores >= min_score).sum()].tolist():
        if not free[index]:
            continue
        near = slice(starts[index], stops[index])
        shared = shared_areas(boxes[index], boxes[near])
        same = free[near] & (shared >= iou * (sizes[index] + sizes[near] - shared))
        free[near] &= ~same
        weights = scores[near][same] ** 2
        kept.append(index)
        merged.append(weights @ boxes[near][same] / weights.sum())
    return by_x[np.array(kept, int)], np.array(merged).reshape(-1, 4)
