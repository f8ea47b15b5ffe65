"""People's sentences to a voice assistant, which are not in the repository. docs/internals/language.md has their source.

The file has one `intent<TAB>sentence` on each line. A quarter of the sentences is set aside by their hash: nothing is
trained on those or developed with them.
"""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

# An order with one of these is not for now, or is a question about how to give one.
NOT_NOW = re.compile(
    r"\b(if|when|whenever|while|before|after|during|daily|every (week|day)|tomorrow|tonight|[ap]m|how do|does"
    r"|in (an?|\w+) (seconds?|minutes?|hours?)|at (one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve))\b"
)


class Sentence(NamedTuple):
    intent: str
    text: str


def read(path: Path, set_aside: bool) -> list[Sentence]:
    """The quarter that is set aside, or the rest."""
    lines = (line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#"))
    sentences = (Sentence(*line.split("\t")) for line in lines)
    return [it for it in sentences if (hashlib.sha256(it.text.encode()).digest()[0] % 4 == 0) == set_aside]
