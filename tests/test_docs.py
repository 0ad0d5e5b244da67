"""The docs against the code. ``python -m tests.test_docs`` rewrites the table of config keys."""

import json
import re
from pathlib import Path

import pytest

from ifckt_ray.config.loading import DEFAULTS
from ifckt_ray.config.schema import SETTINGS

ROOT = Path(__file__).parents[1]
KEYS_PAGE, KEYS_HEADER = (
    ROOT / "docs/configuration.md",
    "| Key | Default | Affects from | Meaning |\n|---|---|---|---|\n",
)


def key_rows():
    for key, (affects, searchable, description, _) in SETTINGS.items():
        default = "" if DEFAULTS[key] is None else json.dumps(DEFAULTS[key]).strip('"')
        stage = (
            "" if affects.stage is None else affects.stage.title + "*" * affects.graph + ", fixed" * (not searchable)
        )
        yield f"| `{key}` | {default} | {stage} | {description} |\n"


def keys_page():
    return KEYS_PAGE.read_text("utf-8").partition(KEYS_HEADER)[0] + KEYS_HEADER + "".join(key_rows())


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_table_of_keys_is_current():
    assert KEYS_PAGE.read_text("utf-8") == keys_page()


@pytest.mark.parametrize("page", ["method", "architecture"])
def test_a_page_names_code_that_exists(page):
    references = re.findall(r"`([\w/]+\.py)`: ((?:`\w+`(?:, )?)+)", (ROOT / f"docs/{page}.md").read_text("utf-8"))
    assert len(references) > 5
    for file, names in references:
        defined = re.findall(r"(?:def|class) (\w+)", (ROOT / "ifckt_ray" / file).read_text("utf-8"))
        assert set(re.findall(r"\w+", names)) <= set(defined), file


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    assert [file for file, _ in links if not (page.parent / file).exists()] == []
    anchored = [(file or page.name, anchor) for file, anchor in links if anchor]
    assert [f"{file}#{anchor}" for file, anchor in anchored if anchor not in anchors(page.parent / file)] == []


if __name__ == "__main__":
    KEYS_PAGE.write_text(keys_page(), "utf-8")
