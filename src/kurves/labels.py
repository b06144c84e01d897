"""What labels mean: which spellings are one label, and which of two labels is the positive one."""

import re
import unicodedata
from collections.abc import Collection, Sequence

_NO_AND_YES = (
    "no/yes n/y false/true f/t negative/positive neg/pos -/+ absent/present non/oui nein/ja "
    "no/si no/sí 否/是 不是/是 无/有 没有/有 假/真 负/正 负例/正例 负类/正类 负样本/正样本 阴/阳 阴性/阳性 "
    "無/有 負/正 陰性/陽性"
)
_OPPOSITES = {tuple(pair.split("/")) for pair in _NO_AND_YES.split()}
_ANSWERS = {no: False for no, _ in _OPPOSITES} | {yes: True for _, yes in _OPPOSITES}
_WORD_JOINER = re.compile(r"(?<=\S)_+(?=\S)|(?<=[^\W\d])-(?=[^\W\d])")
_INVISIBLE = re.compile("[\u200b\ufeff]")
_NEGATION = re.compile(r"\b(?:did not|not|no|without) |\bnon ?|没有|沒有|[未不非无無没]")
# Where a label says that all is well, the case of interest is its negation.
_ALL_IS_WELL = frozenset(["normal", "healthy", "ok", "good", "正常", "合格", "健康", "良好"])
_ENOUGH_TO_JUDGE = 5  # One row for each of the default folds.
# Where all classes are small none is a stray, so the second largest must be this many times larger.
_DWARFED_BY = 3


def bare(label: str) -> str:
    """A label without surrounding spaces or quotes."""
    label = label.strip()
    while len(label) > 1 and label[0] == label[-1] and label[0] in "'\"":
        label = label[1:-1].strip()
    return label


def key(label: str) -> str:
    """Equal for texts that differ only in letter case, or in surrounding spaces or quotes."""
    return bare(label).casefold()


def meaning(label: str) -> str:
    """Equal for spellings of one class or category, such as `very_low` and `Very  Low`."""
    if not label.isascii():
        label = _INVISIBLE.sub("", unicodedata.normalize("NFKC", label))
    return " ".join(_WORD_JOINER.sub(" ", key(label)).split())


def as_number(label: str) -> float | None:
    try:
        return float(label)
    except ValueError:
        return None


def answer(label: str) -> bool | None:
    """True for a way to say yes (`Y`, `是`, `1.0`), False for a way to say no, and else None."""
    number = as_number(label)
    if number in (0, 1):
        return number == 1
    return _ANSWERS.get(key(label))


def yes_of_pair(labels: Sequence[str]) -> int | None:
    """Which of two labels says "yes", if they are a pair such as 0/1, no/yes or 否/是."""
    if len(labels) != 2:
        return None
    for position in (0, 1):
        yes, no = key(labels[position]), key(labels[1 - position])
        if (no, yes) in _OPPOSITES or (as_number(yes) == 1 and as_number(no) in (0, -1)):
            return position
    return None


def are_mixed_answers(words: Collection[str]) -> bool:
    """Whether these are yes and no in several spellings, such as `yes`, `no`, `y` and `n`.

    A word counts only beside its opposite or its long form: `N`, `F` and `T` are three classes.
    """
    if len(words) < 3 or {answer(word) for word in words} != {False, True}:
        return False
    if sum(as_number(word) is not None for word in words) > 2:
        return False

    def has_partner(word: str) -> bool:
        others = (other for other in words if other != word)
        return any(yes_of_pair([word, other]) is not None or other[0] == word for other in others)

    return all(map(has_partner, words))


def _affirms(yes: str, no: str) -> bool:
    """Whether `no` is `yes` negated, or the same words but for one opposite."""
    for negation in _NEGATION.finditer(no):
        if no[: negation.start()] + no[negation.end() :] == yes:
            return yes not in _ALL_IS_WELL
    for no_word, yes_word in _OPPOSITES:
        if not no_word.isascii():  # Chinese has no spaces between its words.
            if no_word in no and no.replace(no_word, yes_word, 1) == yes:
                return True
        elif len(no_word) > 1 and f" {no} ".replace(f" {no_word} ", f" {yes_word} ") == f" {yes} ":
            return True
    return False


def conventional_positive(labels: Sequence[str]) -> int | None:
    """Which of two labels is the positive one by its words: `yes`, `fire` beside `not fire`."""
    position = yes_of_pair(labels)
    if position is not None or len(labels) != 2:
        return position
    first, second = map(meaning, labels)
    if _affirms(first, second):
        return 0
    return 1 if _affirms(second, first) else None


def default_positive(labels: Sequence[str], counts: Sequence[int]) -> int:
    """Of two labels the one that says "yes", or else the rarer, or else the later."""
    conventional = conventional_positive(labels)
    if conventional is not None:
        return conventional
    return 0 if counts[0] < counts[1] else 1


def too_rare(counts: Sequence[int]) -> list[int]:
    """The classes with too few rows to be both learned and judged. Never the two largest."""
    if len(counts) < 3:
        return []
    second_largest = sorted(counts)[-2]
    return [
        place
        for place, count in enumerate(counts)
        if count < _ENOUGH_TO_JUDGE and count * _DWARFED_BY <= second_largest
    ]
