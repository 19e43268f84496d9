"""A photo with the model's answer drawn on it."""

from pathlib import Path

from PIL import Image

from pest_models.datasets.file_names import suffix_of
from pest_models.inference.answers import Answer, Count
from pest_models.inference.drawing import class_colour, draw_boxes, scaled, with_caption, with_heat_map

SMALLEST_SIDE, LARGEST_SIDE, HEAT_MAP_SIDE = 1024, 2560, 512
WHITE = "#ffffff"


def write_overlay(folder: Path, image: Image.Image, answer: Answer) -> None:
    # Added, not swapped, so that a.jpg and a.png each get their own.
    file = folder / (answer.path if suffix_of(answer.path) in (".jpg", ".jpeg") else f"{answer.path}.jpg")
    if not file.resolve().is_relative_to(folder.resolve()):  # an S3 key may hold any dots and slashes
        file = folder / f"{answer.path.replace('/', '_')}.jpg"
    file.parent.mkdir(parents=True, exist_ok=True)
    draw_answer(image, answer).save(file, "JPEG", quality=85, subsampling=0)


def draw_answer(image: Image.Image, answer: Answer) -> Image.Image:
    if answer.heat_map is not None:
        guess = f"{answer.best_guess}, {answer.confidence:.0%}"
        lines = (
            [(f"unsure: {answer.doubt}", WHITE), (f"best guess: {guess}", WHITE)]
            if answer.unsure
            else [(guess, WHITE)]
        )
        return with_caption(with_heat_map(scaled(image, HEAT_MAP_SIDE), answer.heat_map), lines)
    assert answer.detections is not None and answer.count is not None
    canvas = scaled(image, min(max(*image.size, SMALLEST_SIDE), LARGEST_SIDE))
    boxes, _, labels = answer.detections
    draw_boxes(canvas, boxes * canvas.width / image.width, map(class_colour, labels))
    lines = [
        (f"{name}: {count}", class_colour(index))
        for index, (name, count) in enumerate(answer.by_class.items())
        if count.insects
    ]
    if len(lines) != 1 or len(answer.by_class) > 1:
        lines.insert(0, (f"Count: {Count(answer.count, answer.low, answer.high)}", WHITE))
    return with_caption(canvas, lines)
