"""The examples in the manual run as written."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from kurves.cli.commands import app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_tutorial_and_the_readmes(command):
    ran = 0
    for page in ("docs/tutorial.md", "README.md", "README.zh.md"):
        names = {}
        text = (ROOT / page).read_text(encoding="utf-8")
        for language, block in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(block, names)
            for line in re.findall(r"^(?:uv run )?kurves (.*)", block, re.MULTILINE):
                assert command(*shlex.split(line, comments=True)).exit_code == 0, line
                ran += 1
    assert ran >= 14 and Path("report/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_option_is_in_the_reference():
    reference = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    commands = typer.main.get_command(app).commands.values()
    options = {own.opts[0] for command in commands for own in command.params}
    assert {name for name in options if name.startswith("--")} <= set(
        re.findall(r"--[a-z-]+", reference)
    )
