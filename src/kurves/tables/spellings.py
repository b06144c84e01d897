"""Which cells of a label column spell one class, and which value that class stands for."""

import re
from collections.abc import Collection, Sequence

from kurves import labels
from kurves.arrays import Label
from kurves.tables.cells import ALWAYS_GAPS, GAP_WORDS

# With no more digits than a 64-bit integer, or a float, is sure to keep.
_INTEGER = re.compile(r"0|[-+]?[1-9]\d{0,17}", re.ASCII)
_DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.(0+|\d*[1-9]))?", re.ASCII)


def typed(texts: Sequence[str]) -> list[Label]:
    """A file's labels as booleans or numbers, if all of them are; `007` and `1.10` stay text."""
    if {text.lower() for text in texts} <= {"true", "false"}:
        return [text.lower() == "true" for text in texts]
    if all(map(_INTEGER.fullmatch, texts)):
        return [int(text) for text in texts]
    if all(map(_DECIMAL.fullmatch, texts)):
        numbers: list[Label] = [float(text) for text in texts]
        if len(set(numbers)) == len(numbers):
            return numbers
    return list(texts)


def class_keys(texts: Sequence[str], left_out: Collection[str]) -> list[str | None]:
    """For each distinct cell a key that its class's spellings share, or None if it has no class.

    `left_out` are labels to take as gaps.
    """
    keys = [labels.meaning(text) for text in texts]
    left_out_keys = {labels.meaning(label) for label in left_out}
    # NA and its kind are labels among words, but gaps among numbers or beside yes and no.
    sure = sorted(set(keys) - GAP_WORDS - left_out_keys)
    are_numbers = len(sure) > 1 and all(labels.as_number(key) is not None for key in sure)
    are_mixed_answers = labels.are_mixed_answers(sure)
    are_coded = are_numbers or are_mixed_answers or labels.yes_of_pair(sure) is not None
    unlabelled = (GAP_WORDS if are_coded else ALWAYS_GAPS) | left_out_keys

    def class_key(key: str) -> str | None:
        if key in unlabelled:
            return None
        return str(labels.answer(key)) if are_mixed_answers else key

    return [class_key(key) for key in keys]
