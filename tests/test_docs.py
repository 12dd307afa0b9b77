"""The examples in the manual run, and the API reference matches the docstrings."""

import re
import runpy
import tomllib
from pathlib import Path

import pytest

import swiftmargin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE_PATTERN = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read_page(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in read_page(page)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    text, namespace = read_page(page), {"__name__": "__main__"}
    examples = list(EXAMPLE_PATTERN.finditer(text))
    assert len(examples) == text.count("```python"), "An indented example would not be run."
    for example in examples:
        # Leading newlines make line numbers in a traceback match the page.
        code = "\n" * text.count("\n", 0, example.start(1)) + example[1]
        exec(compile(code, page, "exec"), namespace)


def test_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert read_page(script["OUTPUT_PATH"]) == script["render_page"](), (
        "Run: python docs/make_api.py"
    )


def test_versions_agree():
    project = tomllib.loads(read_page(ROOT / "pyproject.toml"))["project"]
    assert project["version"] == swiftmargin.__version__
    assert f"\n## {swiftmargin.__version__}\n" in read_page(ROOT / "CHANGELOG.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", read_page(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_page(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
