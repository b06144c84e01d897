"""Every sentence of the report, the figures and the summary, in each language."""

import functools
import re
import tomllib
from collections.abc import Iterable, Sequence
from importlib import resources

from kurves.errors import InputError, option

LANGUAGES = ("en", "zh")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Spell out control characters, so that users' text cannot steer a terminal or break a file."""
    return _CONTROLS.sub(lambda match: ascii(match.group())[1:-1], text)


class Catalogue:
    def __init__(self, lang: str) -> None:
        if lang not in LANGUAGES:
            raise InputError(f"{option('lang', lang)} is not a language of kurves. Give en or zh.")
        source = resources.files(__name__).joinpath(f"{lang}.toml").read_text(encoding="utf-8")
        self.lang = lang
        self.templates: dict[str, str] = {
            f"{section}.{key}": template
            for section, entries in tomllib.loads(source).items()
            for key, template in entries.items()
        }

    def __call__(self, key: str, /, **values: object) -> str:
        return self.templates[key].format(**values)

    def join(self, items: Iterable[object]) -> str:
        return self("word.comma").join(map(str, items))

    def some(self, items: Sequence[str], most: int) -> str:
        rest = [self("word.more", count=len(items) - most)] if len(items) > most else []
        return self.join([*items[:most], *rest])

    def quoted(self, items: Sequence[str], most: int) -> str:
        return self.some([f"“{item}”" for item in items], most)

    def sentences(self, items: Iterable[str]) -> str:
        return self("word.space").join(items)


catalogue = functools.cache(Catalogue)
