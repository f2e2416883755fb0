"""The manual's links lead somewhere, and it leaves out no page and no option."""

import re

import pytest

from support.command import jfrtool
from support.requirements import ROOT

README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/*.md"))
COMMANDS = "record convert info print diff scrub symbolize stacks control events path"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[.*?\]\(docs/(.*?)\)", README.read_text())
    assert sorted(listed) == [page.name for page in PAGES]


@pytest.mark.parametrize("command", COMMANDS.split())
def test_every_option_is_described(command):
    option = re.compile(r"--[a-z][a-z-]+")
    described = {each for page in PAGES for each in option.findall(page.read_text())}
    offered = set(option.findall(jfrtool(command, "--help", env={"COLUMNS": "200"}).stdout))
    assert offered - described == {"--help"}
