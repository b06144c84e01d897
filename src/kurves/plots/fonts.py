"""Find installed fonts for users' text, so that a picture never shows empty boxes."""

import contextlib
import functools

from matplotlib import font_manager

BASE = "DejaVu Sans"
_PREFERRED = ("Noto Sans CJK SC", "Source Han Sans SC", "PingFang SC", "Microsoft YaHei", "SimHei")


@functools.cache
def _faces() -> list[font_manager.FontEntry]:
    manager = font_manager.fontManager
    # Matplotlib's list is cached on disk, and misses fonts installed since.
    for path in set(font_manager.findSystemFonts()) - {face.fname for face in manager.ttflist}:
        with contextlib.suppress(OSError, RuntimeError):
            manager.addfont(path)
    faces = [f for f in manager.ttflist if f.style == "normal" and "Last Resort" not in f.name]
    return sorted(faces, key=lambda f: (f.name not in _PREFERRED, "Sans" not in f.name, f.name))


def _draws(family: str, character: str) -> bool:
    try:
        path = font_manager.findfont(
            font_manager.FontProperties(family=[family]), fallback_to_default=False
        )
        return bool(font_manager.get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError, ValueError):
        return False


@functools.cache
def family_for(character: str) -> str | None:
    if character.isascii() or _draws(BASE, character):
        return BASE
    families = dict.fromkeys(face.name for face in _faces() if face.weight in (400, "normal", 500))
    return next((family for family in families if _draws(family, character)), None)


def families_for(text: str) -> list[str]:
    return list(dict.fromkeys([BASE, *filter(None, map(family_for, text)), "sans-serif"]))


def drawable(text: str) -> str:
    """With the characters that no font has written as escapes."""
    return "".join(c if family_for(c) else ascii(c)[1:-1] for c in text)
