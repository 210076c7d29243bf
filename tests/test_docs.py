"""The manual's examples run as they are written, a page at a time and in order."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.tables import REAL_DATA, read_result

ROOT = Path(__file__).parent.parent
# Pages whose `sh` and `python` blocks need nothing but the package.
RUNNABLE = (
    "applications.md",
    "architecture.md",
    "commands.md",
    "python.md",
    "formats.md",
    "models.md",
    "extending.md",
    "probabilities.md",
    "reasons.md",
    "studies.md",
    "forecasting.md",
    "updating.md",
)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_run(hvgae, page):
    assert run_page(hvgae, page)


@pytest.mark.slow
@pytest.mark.skipif(not REAL_DATA.is_dir(), reason="the public data sets are not here")
def test_the_worked_examples_run_on_the_real_files(hvgae):
    for name, folder in (("movielens", "movielens"), ("northwind", "northwind"), ("retail", "online-retail")):
        Path(name).mkdir()
        for file in (REAL_DATA / folder).glob("*.csv*"):
            shutil.copyfile(file, Path(name, file.name))
    printed = run_page(hvgae, "examples.md", training="--epochs 1")
    films, viewers, products, again = (read_result(text) for text in printed if text.startswith("source,target"))
    assert len(films) == 5 and films.target_name.str.contains(r"\(\d{4}\)").all()
    assert list(viewers.target_name) == ["Toy Story 4 (2019)"] * 3 and viewers.score.is_unique
    assert list(products.source_name) == ["Alfreds Futterkiste"] * 3
    assert again.repeat.all() and again.why.str.match(r"bought \d+ times, last").all()
    campaign = read_result(Path("campaign.csv").read_text("utf-8"))
    assert campaign.source.nunique() == 500 and set(campaign.target) == {"85123A"}


def run_page(hvgae, page, training=""):
    """What each block or command printed. A `console` block is a refusal, and YAML that names its file is saved."""
    text, names, printed = (ROOT / "docs" / page).read_text("utf-8"), {}, []
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        first, _, rest = code.partition("\n")
        if language == "python":
            printed.append(exec(compile(code, page, "exec"), names))
        elif language == "console":
            assert hvgae(first.removeprefix("$ hvgae "), fails=True).output == rest
        elif language == "yaml" and first.startswith("# "):
            Path(first.removeprefix("# ")).write_text(code)
        elif language == "sh":
            printed += [run_line(hvgae, line, training) for line in code.splitlines()]
    return printed


def run_line(hvgae, line, training):
    if not line.startswith("hvgae "):
        return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout
    if training and "--horizon" in line:
        training += " --option windows=2"
    return hvgae(line.removeprefix("hvgae "), *(training.split() if line.startswith("hvgae train") else ())).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}
