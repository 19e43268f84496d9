"""Text files that list the photos of a split, such as VOC's ImageSets. They go with any format."""

from pest_models.datasets.file_names import (
    file_of,
    folder_of,
    most_held_out,
    split_mentioned,
    split_named,
    without_suffix,
    words_of,
)
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.problems import IGNORED, NOTED, Fault
from pest_models.errors import PestflowError

MAX_MEGABYTES = 200
OTHER_VOC_TASKS = ("segmentation", "layout", "action")


def read_split_lists(contents: Contents) -> dict[str, str]:
    stems = {file: without_suffix(file_of(file)) for file in contents.ending_in(".txt")}
    candidates = [file for file, stem in stems.items() if split_mentioned(stem)]
    label_files = contents.index.pair(dict.fromkeys(candidates, ""))  # such as test_04.txt of test_04.jpg
    candidates = [file for file in candidates if not label_files[file]]
    main = [file for file in candidates if file_of(folder_of(file)).lower() not in OTHER_VOC_TASKS]
    # Beside train.txt, the devkit's aphid_train.txt only repeats it.
    lists = [file for file in main if split_named(stems[file])] or main or candidates
    contents.explained.update(
        file for file in candidates if file not in lists and "imagesets" in file.lower()
    )

    splits: dict[str, str] = {}
    broad: dict[str, str] = {}
    for file in lists:
        split = split_mentioned(stems[file])
        for photo in _listed(contents, file):
            if "trainval" in words_of(stems[file]):
                broad[photo] = split
                continue
            earlier = splits.get(photo, split)
            splits[photo] = most_held_out(earlier, split)
            if earlier != split:
                contents.report(
                    photo, f"listed in both {earlier} and {split}: kept in {splits[photo]}", NOTED
                )
    return broad | splits


def _listed(contents: Contents, file: str) -> list[str]:
    try:
        lines = [line.strip().strip('"') for line in contents.read_text(file, MAX_MEGABYTES).splitlines()]
    except Fault as fault:  # to go on would put held-out photos into training
        raise PestflowError(f"{contents.name}: the split list {file} cannot be read: {fault}") from None
    found = {
        line: contents.index.find(line, file) or contents.index.find(line.rsplit(maxsplit=1)[0], file)
        for line in lines
        if line.strip() and not line.startswith("#")
    }
    if found and not any(found.values()):
        contents.report(file, "named like a split list, but lists none of the photos", IGNORED)
        return []
    contents.explained.add(file)
    for line, photos in found.items():
        if not photos:
            contents.report(file, f"the photo {line} is missing", NOTED)
    return [photo for photos in found.values() for photo in photos]
