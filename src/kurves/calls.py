"""A run as the command or the call that repeats it."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

from kurves.errors import option
from kurves.options import RuleOptions, as_list, defaults

_LONGEST_SHOWN_LIST = 20
_GAP = "\0"  # No command holds one.
_KEPT_WITH_A_THRESHOLD = ("cost_fp", "cost_fn", "prevalence")


def _shown(name: str, value: object) -> str:
    """Tables and models stand as their names."""
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, dict) and all(isinstance(part, int | float) for part in value.values()):
        return repr(value)
    is_short_list = isinstance(value, list | tuple) and len(value) <= _LONGEST_SHOWN_LIST
    parts = value if isinstance(value, list | tuple) and is_short_list else [value]
    return repr(value) if all(isinstance(part, str | int | float) for part in parts) else name


def _for_a_shell(value: object) -> object:
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return value if isinstance(value, bool) else quoted_for_a_shell(str(value))


def quoted_for_a_shell(word: str) -> str:
    """shlex would quote every word that is not ASCII."""
    return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else shlex.quote(word)


def _is_given(value: object, default: object) -> bool:
    return not (value is default or (isinstance(value, str | int) and str(value) == str(default)))


def _keywords(given: Mapping[str, object], usual: Mapping[str, object]) -> dict[str, list[str]]:
    return {
        name: [f"{name}={_shown(name, value)}"]
        for name, value in given.items()
        if _is_given(value, usual[name])
    }


@dataclass(frozen=True, kw_only=True)
class WrittenCall:
    """`arguments` has the text of each that differs from its default, by keyword."""

    start: str
    arguments: dict[str, list[str]]
    is_command: bool

    @classmethod
    def of_function(
        cls,
        name: str,
        positional: Mapping[str, object],
        keywords: Mapping[str, object],
        usual: Mapping[str, object],
    ) -> "WrittenCall":
        leading = {key: [_shown(key, one)] for key, one in positional.items() if one is not None}
        return cls(start=name, arguments=leading | _keywords(keywords, usual), is_command=False)

    @classmethod
    def of_command(
        cls, words: list[str], given: Mapping[str, object], usual: Mapping[str, object]
    ) -> "WrittenCall":
        arguments = {
            name: [option(name, _for_a_shell(one)) for one in as_list(value)]
            for name, value in given.items()
            if _is_given(value, usual[name])
        }
        return cls(
            start=" ".join(map(quoted_for_a_shell, words)), arguments=arguments, is_command=True
        )

    def _without(self, names: list[str]) -> dict[str, list[str]]:
        return {name: texts for name, texts in self.arguments.items() if name not in names}

    def under(self, rule: Mapping[str, object]) -> "WrittenCall":
        """With the keywords of another rule in place of its own."""
        usual = defaults(RuleOptions)
        return replace(self, arguments=self._without(list(usual)) | _keywords(rule, usual))

    def __str__(self) -> str:
        texts = [text for texts in self.arguments.values() for text in texts]
        return (
            " ".join([self.start, *texts])
            if self.is_command
            else f"{self.start}({', '.join(texts)})"
        )

    def around_a_threshold(self, model: str, others: Mapping[str, str]) -> tuple[str, str]:
        """What stands before and after one model's threshold, in the same run at given ones."""
        replaced = [name for name in defaults(RuleOptions) if name not in _KEPT_WITH_A_THRESHOLD]
        if self.is_command:
            named = [quoted_for_a_shell(f"{name}={value}") for name, value in others.items()]
            given = [f"--threshold {value}" for value in (_GAP, *named)]
        else:
            numbers = {
                name: f"float({text!r})" if "inf" in text else text for name, text in others.items()
            }
            pairs = (f"{name!r}: {value}" for name, value in ({model: _GAP} | numbers).items())
            given = ["threshold={" + ", ".join(pairs) + "}" if others else f"threshold={_GAP}"]
        text = str(replace(self, arguments=self._without(replaced) | {"threshold": given}))
        before, _, after = text.rpartition(_GAP)
        return before, after
