"""Text for a terminal. Users' text goes in as Text, so Rich never reads it as markup."""

from collections.abc import Iterable

from rich.table import Table
from rich.text import Text

from kurves.messages import visible


def line(words: str, style: str = "") -> Text:
    return Text(visible(words), style)


def labelled(rows: Iterable[tuple[str, str]], style: str) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, words in rows:
        grid.add_row(line(label, style), line(words))
    return grid
