"""Is the default search worth running? Its cost, and its rate's validation loss beside three fixed rates.

python -m benchmarks.search_rate SOURCE --group-pattern 'IMG_\\d+'
"""

import time
from dataclasses import replace

import pandas as pd

from benchmarks.classifier_folds import read_curated, source_parser
from pest_models.amwnet.settings import PRESETS
from pest_models.amwnet.training import Course, train_classifier
from pest_models.training.loop import train
from tasks.search import find_settings

FIXED_RATES = (1e-4, 1e-3, 1e-2)


def main() -> None:
    parser = source_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    dataset, settings, rows = read_curated(options), PRESETS["fast"], []
    for seed in range(options.seeds):
        started = time.perf_counter()
        found = find_settings(dataset, settings, seed).best["learning_rate"]
        searched = time.perf_counter()
        history = train_classifier(dataset, replace(settings, learning_rate=found), seed).history
        seconds = f"search {searched - started:.0f} s, training {time.perf_counter() - searched:.0f} s"
        course, losses = Course(dataset, settings, seed), {}
        for rate in dict.fromkeys([found, *FIXED_RATES]):
            job = course.job(replace(settings, learning_rate=rate))
            if rate != found:
                history = train(job, title=f"Training at {rate}").history
            losses[rate] = max(history.query("phase == 'main'").to_dict("records"), key=job.score)["val_loss"]
        rows.append({"found": losses[found], **{str(rate): losses[rate] for rate in FIXED_RATES}})
        print(
            f"seed {seed}: found {found}; {seconds}; losses {pd.Series(rows[-1]).round(3).to_dict()}",
            flush=True,
        )
    print(pd.DataFrame(rows).agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    main()
