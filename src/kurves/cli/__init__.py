"""The `kurves` command: options in, one library call, summary out."""

from kurves.cli.commands import main

__all__ = ["main"]
