import io

import cv2
import numpy as np
import pandas as pd
import pytest
import xxhash
from PIL import Image

from pest_models.datasets.photos import open_photo
from pest_models.datasets.signatures import DECODE_AT_LEAST, signature
from pest_models.datasets.tables import BOX_COLUMNS, IMAGE_COLUMNS, PROBLEM_COLUMNS, Dataset


@pytest.fixture(scope="session")
def scene():
    """A textured photo; each seed gives a different one."""

    def draw(seed, size=(240, 200)):
        random = np.random.default_rng(seed)
        layers = [random.normal(0, 22, (n, n, 1)) + random.normal(0, 5, (n, n, 3)) for n in (5, 14, 80)]
        pixels = sum(cv2.resize(layer, size, interpolation=cv2.INTER_CUBIC) for layer in layers)
        return Image.fromarray((pixels + np.array([90, 120, 70])).clip(0, 255).astype(np.uint8))

    return draw


@pytest.fixture
def dataset_of(tmp_path, scene):
    """A dataset as intake leaves it. A row is a dict of columns, with `image` and `quality` for its file."""

    def build(rows, boxes=()):
        images = []
        for number, row in enumerate(rows):
            row = {"path": f"{number}.jpg", "quality": 90} | row
            image, buffer = row.pop("image", None) or scene(1000 + number), io.BytesIO()
            image.save(buffer, "JPEG", quality=row.pop("quality"))
            digest = xxhash.xxh3_128_hexdigest(buffer.getvalue())
            (tmp_path / f"{digest}.jpg").write_bytes(buffer.getvalue())
            images.append(
                dict.fromkeys(["source", "label", "group", "split", "duplicate_of"], "")
                | {"hash": digest, "file": f"{digest}.jpg", "status": "used", "left_out": False}
                | {"width": image.width, "height": image.height, "size": len(buffer.getvalue())}
                | {"signature": signature(open_photo(buffer, DECODE_AT_LEAST))}
                | row
            )
        return Dataset(
            pd.DataFrame(images).astype(IMAGE_COLUMNS),
            pd.DataFrame([(*box, False, False) for box in boxes], columns=list(BOX_COLUMNS)).astype(
                BOX_COLUMNS
            ),
            pd.DataFrame(columns=list(PROBLEM_COLUMNS)).astype(PROBLEM_COLUMNS),
            tmp_path,
        )

    return build
