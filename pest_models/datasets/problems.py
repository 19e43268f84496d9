"""What was wrong with a file, and what was done about it."""

from typing import NamedTuple

SET_ASIDE = "set aside"
LEFT_OUT = "left out"  # set aside on purpose, not for a fault
REPAIRED = "repaired"
BOX_DROPPED = "box dropped"
IGNORED = "ignored"  # a file that is neither a photo nor labels
NOTED = "noted"


class Problem(NamedTuple):
    path: str
    problem: str
    action: str


class Fault(Exception):
    """Sets one photo or file aside. The rest of the dataset is still read."""
