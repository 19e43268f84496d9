"""One name for each class across sources and splits, and the user's renames, merges and drops."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping

from pest_models.datasets.file_names import as_typed, printable
from pest_models.errors import PestflowError


def class_key(name: str) -> str:
    """Equal for names that differ in case, spaces, underscores or a period. `1 1` and `11` stay apart."""
    return re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\s_\0]+", " ", as_typed(name)))


def class_names(spellings: Counter[str], class_map: Mapping[str | int, str | None]) -> dict[str, str | None]:
    """The final name of each spelling, or None to drop it. Unless mapped, a class has its commonest one."""
    rules = {class_key(str(old)): new for old, new in class_map.items()}
    patterns = {rule: re.compile(".*".join(map(re.escape, rule.split("*")))) for rule in rules}
    keys = {spelling: class_key(spelling) for spelling in spellings}
    final = {class_key(new): _tidy(new) for new in rules.values() if new}
    for old in class_map:
        if not any(map(patterns[class_key(str(old))].fullmatch, keys.values())):
            known = ", ".join(sorted(spellings)[:50])
            raise PestflowError(f"class_map names {old}, which no source has. The classes are: {known}")
    # In a tie, lower case wins.
    for spelling in sorted(spellings, key=lambda name: (-spellings[name], name.swapcase())):
        final.setdefault(keys[spelling], _tidy(spelling))

    names: dict[str, str | None] = {}
    for spelling, key in keys.items():
        matching = [rule for rule, pattern in patterns.items() if pattern.fullmatch(key)]
        if matching:  # the most specific rule wins, whatever the order: DVC does not notice a reordering
            new = rules[key if key in rules else max(sorted(matching), key=lambda r: len(r.replace("*", "")))]
            names[spelling] = final[class_key(new)] if new else None
        else:
            names[spelling] = final[key]
    return names


def _tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", printable(name)).replace("\0", " ").split())
