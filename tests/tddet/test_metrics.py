import json

import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pest_models.inference.card import Card
from pest_models.inference.detector import Detections, Detector
from pest_models.metrics.bootstrap import interval
from pest_models.metrics.counts import calibrate_spread, choose_threshold, count_interval
from pest_models.metrics.detection import SIZES, Truth, average_precision, precision_metrics, rank
from pest_models.tddet.evaluation import Trial


def scene(random, count):
    corners, sides = random.uniform(0, 400, (count, 2)), np.exp(random.uniform(1.5, 5, (count, 1)))
    boxes = np.hstack([corners, corners + sides * random.uniform(0.8, 1.2, (count, 2))])
    crowd = random.random(count) < 0.03
    truth = Truth(boxes, random.integers(2, size=count), crowd | (random.random(count) < 0.1), crowd)
    copies = random.integers(max(count, 1), size=2 * count)
    strays = random.uniform(0, 400, (5, 2))
    found = np.vstack(
        [
            boxes[copies] + random.normal(0, 0.08, (2 * count, 4)) * sides[copies],
            np.hstack([strays, strays + 20]),
        ]
    )
    labels = np.append(truth.labels[copies] ^ (random.random(2 * count) < 0.1), [0, 1, 0, 1, 0])
    return Detections(found, np.sort(random.random(len(found)).round(2))[::-1], labels), truth


def pycocotools_metrics(found, truths):
    def entry(photo, box, label):
        return {"image_id": photo, "category_id": int(label), "bbox": [*box[:2], *(box[2:] - box[:2])]}

    annotations = [
        # pycocotools has no `difficult`, but ignores a box whose area is in no range.
        entry(photo, box, label)
        | {"iscrowd": int(crowd), "area": -1 if ignored else np.prod(box[2:] - box[:2])}
        for photo, truth in enumerate(truths)
        for box, label, ignored, crowd in zip(*truth, strict=True)
    ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": photo} for photo in range(len(truths))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [annotation | {"id": index + 1} for index, annotation in enumerate(annotations)],
    }
    coco.createIndex()
    results = [
        entry(photo, box, label) | {"score": score}
        for photo, detections in enumerate(found)
        for box, score, label in zip(*detections, strict=True)
    ]
    evaluation = COCOeval(coco, coco.loadRes(results), "bbox")
    evaluation.params.maxDets = [100, 10_000]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = np.ma.masked_less(evaluation.eval["precision"], 0)  # IoU, recall, class, size, cap
    return {
        "ap50": precision[0, ..., 0, 1].mean(),
        "ap": precision[..., 0, 1].mean(),
        "ap75": precision[5, ..., 0, 1].mean(),
        **{f"ap_{size}": precision[..., index, 1].mean() for index, size in enumerate(SIZES) if index},
        "recall": evaluation.eval["recall"][..., 0, 1].mean(),
        "ap50_capped": precision[0, ..., 0, 0].mean(),
        "ap_capped": precision[..., 0, 0].mean(),
    }


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_equals_pycocotools(seed):
    random = np.random.default_rng(seed)
    found, truths = zip(*(scene(random, count) for count in (0, 3, 20, 140)), strict=True)
    ours = precision_metrics({size: [rank(found, truths, label, size) for label in (0, 1)] for size in SIZES})
    assert ours == pytest.approx(pycocotools_metrics(found, truths), abs=1e-6)
    assert ours["ap50"] > ours["ap50_capped"]


def test_weighting_a_photo_equals_repeating_it():
    random = np.random.default_rng(0)
    found, truths = zip(*(scene(random, 15) for _ in range(3)), strict=True)
    found = [one._replace(scores=np.sort(random.random(len(one.scores)))[::-1]) for one in found]
    repeated = rank([found[0], found[0], found[2]], [truths[0], truths[0], truths[2]], 0)
    weighted = average_precision([rank(found, truths, 0)], times=np.array([2, 0, 1]))
    assert weighted == pytest.approx(average_precision([repeated]))


def test_a_difficult_box_is_no_counting_error_found_or_not():
    boxes = np.array([[0.0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])
    truth = Truth(boxes, np.zeros(3, int), np.array([False, True, True]), np.zeros(3, bool))
    found = Detections(boxes[:2], np.array([0.9, 0.8]), np.zeros(2, int))
    card = Card(kind="detector", classes=["aphid", "absent"], settings={}, preprocessing={})
    images = pd.DataFrame({"path": ["a"], "split": "val", "group": "a"})
    metrics = Trial(Detector(card, None), images, [found], [truth], 0.1).calibrated().metrics()
    assert (metrics["ap50"], metrics["count_mae"]) == (1, 0)
    assert "ap50" not in metrics["by_class"]["absent"]
    json.dumps(metrics, allow_nan=False)


def test_the_threshold_separates_insects_from_false_alarms():
    scores = [np.array([0.9, 0.7, 0.3, 0.2]), np.array([0.65, 0.35])]
    assert 0.4 < choose_threshold(scores, np.array([2, 1])) < 0.6


def test_count_intervals_cover_nine_in_ten():
    random, covered = np.random.default_rng(0), []
    for _ in range(200):
        true = random.geometric(1 / 60, 60)
        predicted = random.binomial(true, 0.8) + random.poisson(3 + 0.2 * true)
        spread = calibrate_spread(true[:29], predicted[:29])
        for wanted, count in zip(true[29:], predicted[29:], strict=True):
            low, high = count_interval(count, spread)
            covered.append(low <= wanted <= high)
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_bootstrap_draws_whole_groups():
    values = np.repeat(np.random.default_rng(0).normal(size=25), 16)
    widths = [
        np.ptp(list(interval(groups, lambda rows: values[rows].mean()).values()))
        for groups in (np.arange(400) // 16, np.arange(400))
    ]
    assert widths[0] / widths[1] == pytest.approx(4, rel=0.2)
