"""Class folders: a photo's class is the folder it is in, with or without split folders above or below."""

import re
from collections import defaultdict

from pest_models.datasets.class_map import class_key
from pest_models.datasets.file_names import file_of, folder_of, is_role, shared_depth
from pest_models.datasets.formats.contents import Contents
from pest_models.datasets.formats.labels import Labels
from pest_models.datasets.problems import NOTED
from pest_models.errors import PestflowError

Chain = tuple[str, ...]  # the folders above a photo that could name its class, outermost first


def read_class_folders(contents: Contents, class_folder: str | None) -> dict[str, Labels]:
    chains = _chains(contents)
    nested = next((folder for folder, chain in chains.items() if len(chain) > 1), None)
    level = 0
    if nested:
        level = -1 if (class_folder or _likelier_level(contents, set(chains.values()))) == "inner" else 0
        if not class_folder:
            problem = (
                f"folders inside folders: the class is {chains[nested][level]}; `class_folder` changes that"
            )
            contents.report(nested, problem, NOTED)
    found = ((photo, chains.get(folder_of(photo))) for photo in contents.index.photos)
    return {photo: Labels(label=chain[level].strip()) for photo, chain in found if chain}


def _chains(contents: Contents) -> dict[str, Chain]:
    split_of = contents.index.split_of_part
    folders = sorted({folder_of(photo) for photo in contents.index.photos})
    chains = {
        f: tuple(p for p in f.split("/") if p.strip() and not is_role(p) and not split_of(p)) for f in folders
    }
    chains = {folder: chain for folder, chain in chains.items() if chain}
    if len(set(chains.values())) == 1:  # one class, or only a name for the dataset
        return {folder: chain[-1:] for folder, chain in chains.items() if file_of(folder) == chain[-1]}
    wrappers = shared_depth(chains.values())
    return {folder: chain[wrappers:] for folder, chain in chains.items() if chain[wrappers:]}


def _likelier_level(contents: Contents, chains: set[Chain]) -> str:
    """Outer, as torchvision has it, unless the same inner names recur under different outer ones."""
    above = defaultdict(set)
    for chain in chains:
        above[class_key(chain[-1])].add(tuple(map(class_key, chain[:-1])))
    recurring = {name for name, places in above.items() if len(places) > 1}
    if any(() in above[name] for name in recurring):  # classes at the top, and again in a nested copy
        return "inner"
    nested = sorted(chain for chain in chains if len(chain) > 1)
    outer_numbered, inner_numbered = (
        all(re.search(r"\d", chain[end]) for chain in nested) for end in (0, -1)
    )
    if outer_numbered != inner_numbered:  # plants, plots and dates are numbered; classes seldom are
        return "inner" if outer_numbered else "outer"
    if not recurring:
        return "outer"
    example = next(chain for chain in nested if class_key(chain[-1]) in recurring)
    raise PestflowError(
        f"{contents.name}: the class of {'/'.join(example)} could be {example[0]} or {example[-1]}. "
        "Set class_folder to outer or inner, or name the folder that holds the classes as the source"
    )
