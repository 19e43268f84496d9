"""From JPEG to boxes: an exported detector beside torchvision's FCOS at 1333x800, on the same photos.

python -m benchmarks.detector_speed MODEL PHOTO_FOLDER
"""

import argparse
import time
from pathlib import Path

from benchmarks.peer_detectors import detect_with, torchvision_fcos
from pest_models.datasets.photos import open_photo
from pest_models.inference.detector import Detector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=12)
    arguments = parser.parse_args()
    files = sorted(arguments.photos.glob("*.jpg"))[: arguments.count]
    # FCOS's head is untrained, so it has next to no boxes to suppress: that is in its favour.
    detector, fcos = Detector.load(arguments.model), detect_with(torchvision_fcos(1))
    contestants = {
        "pestflow": lambda files: detector.detect_files(files, "pestflow"),
        "FCOS": lambda files: [fcos(open_photo(file)) for file in files],
    }
    seconds = {}
    for name, detect in contestants.items():
        detect(files[:2])
        started = time.perf_counter()
        detect(files)
        seconds[name] = (time.perf_counter() - started) / len(files)
        print(f"{name}: {seconds[name]:.3f} s a photo")
    print(f"{seconds['FCOS'] / seconds['pestflow']:.1f}x")


if __name__ == "__main__":
    main()
