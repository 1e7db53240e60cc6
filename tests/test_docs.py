"""Runs every example, and every bash and python block of the docs, in an empty folder."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import nextbar
from nextbar.cli import main

ROOT = Path(nextbar.__file__).parent
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")


def run_command(line):
    """nextbar's own commands run in this process, which saves starting it each time."""
    line = re.sub(r"^pip install .*? && ", "", line)
    ours = re.match(r"(nextbar|python run_backtest\.py) (.*)", line)
    if ours:
        try:
            assert main(shlex.split(ours[2], comments=True)) == 0, line
        except SystemExit as stop:  # --help
            assert stop.code == 0, line
    elif not line.startswith(("pytest", "pip ", "python -m venv", "python benchmarks/")):
        subprocess.run(re.sub("^python ", f"{shlex.quote(sys.executable)} ", line), shell=True, check=True)


def skip_without_torch(text):
    if re.search(
        r"import torch|--signal (lstm|dbn|nn)\b|\"(lstm[\w-]*|dbn|nn)\"|replicate (hansson|chen)", text
    ):
        pytest.importorskip("torch")
    if "--signal chronos" in text:
        pytest.importorskip("chronos")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_page(page):
    names = {"__name__": "__main__"}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        skip_without_torch(block)
        if language == "python":
            exec(compile(block, page.name, "exec"), names)
        else:
            for line in filter(None, block.replace("\\\n", " ").splitlines()):
                run_command(line)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda file: file.name)
def test_example(example):
    source = example.read_text("utf-8")
    skip_without_torch(source)
    run_command(ast.get_docstring(ast.parse(source)).splitlines()[-1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
