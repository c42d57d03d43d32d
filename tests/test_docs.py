"""The manual is true: its code runs, its links lead somewhere and its reference is current.

A block that cannot run here follows the line `<!-- not run: why -->`.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from docs import reference
from inspector import Recipe
from inspector.components.component import Component
from inspector.components.registry import registered
from inspector.pipeline.recipe.order import Order

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: .*? -->\s*)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# A block of text straight after a block of commands is their output, with … for what is left out.
QUOTED_OUTPUT = re.compile(r"^```sh\n[^`]*^```\s*^```text\n([^`]*)^```", re.MULTILINE)
MAY_FIND_SOMETHING = "inspector (check|diagnose|coverage|audit|diff)"  # and then exit with 1
# A command that needs no shell, and imports no file of the user's.
PLAIN_COMMAND = re.compile(r"inspector (?!.*\.py:)[^|&;<>$*~]*")
RECIPE_KEY = re.compile(r"^(steps|batch|targets|order):", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [code for excused, kind, code in found if kind == language and not excused]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def run(tmp_path, samples):
    """Runs a program in an empty folder that has the sample data."""
    (tmp_path / "sample_data").symlink_to(samples)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "text": True}
    return lambda *command: subprocess.run(command, capture_output=True, timeout=300, **options)


@pages_with("python")
def test_python_blocks_run(page, run):
    code = "\n".join(blocks(page, "python"))
    if "import torch" in code or "inspector.torch" in code:
        pytest.importorskip("torch")
    done = run(sys.executable, "-c", code)
    assert done.returncode == 0, done.stderr


@pages_with("sh")
def test_commands_run_and_print_what_the_page_quotes(page, run, command, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    printed = ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        # The README's commands start the installed program. The others need no new process.
        if page.name != "README.md" and PLAIN_COMMAND.fullmatch(line):
            status, output, errors = command(*shlex.split(line, comments=True)[1:])
        else:
            done = run("sh", "-c", line)
            status, output, errors = done.returncode, done.stdout, done.stderr
        allowed = (0, 1) if re.match(MAY_FIND_SOMETHING, line) else (0,)
        assert status in allowed and "Traceback" not in errors, (line, errors)
        printed += output
    quoted = QUOTED_OUTPUT.findall(page.read_text(encoding="utf-8"))
    for part in re.split("[…\n]", "".join(quoted)):
        assert " ".join(part.split()) in " ".join(printed.split())


@pages_with("yaml")
def test_recipes_load(page):
    for text in filter(RECIPE_KEY.search, blocks(page, "yaml")):
        assert Recipe.from_yaml(text) != Recipe()


@each_page
def test_every_block_is_closed(page):
    """An open block would not be run, and would turn the rest of the page into code."""
    assert "```" not in BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The names by which GitHub lets a link point to the page's headings."""
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for file, heading in links:
        target = page.parent / file if file else page
        assert target.exists() and (not heading or heading in anchors(target)), (file, heading)


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `make reference`"


def test_every_quirk_is_explained():
    explained = (ROOT / "docs" / "origins.md").read_text(encoding="utf-8")
    kinds = (*registered(Component).values(), Order)
    tags = {parameter.quirk for kind in kinds for parameter in kind.parameters()} - {None}
    assert {tag for tag in tags if f"| {tag} |" not in explained} == set()
