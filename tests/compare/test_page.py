from html.parser import HTMLParser

import matplotlib
import pytest

from qgcore import InputError
from qgcore.reports.html import Badge, Page
from qgcore.reports.style import literal

HOSTILE = r"<script>alert(1)</script> $\oops$ & co"


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def full_page():
    page = Page(HOSTILE, HOSTILE)
    page.verdict(HOSTILE, "bad")
    page.heading(HOSTILE)
    page.paragraph(HOSTILE)
    page.code(HOSTILE)
    page.facts({HOSTILE: HOSTILE})
    page.table([HOSTILE, "b", "c"], [[HOSTILE, Badge(HOSTILE, "good")]], caption=HOSTILE)
    with page.figure(HOSTILE) as figure:
        figure.subplots().barh([literal(HOSTILE)], [1])
    return page


def test_text_stays_text_in_every_block():
    parsed = Parsed(full_page().render())
    assert parsed.texts.count(HOSTILE) == 15
    assert "script" not in dict(parsed.tags)
    assert ("td", {"colspan": "2"}) in parsed.tags


def test_the_page_is_self_contained_and_repeatable():
    settings = dict(matplotlib.rcParams)
    html = full_page().render()
    tags = Parsed(html).tags
    links = [v for _, fields in tags for k, v in fields.items() if k.endswith(("href", "src"))]
    assert "svg" in dict(tags)
    assert all(link.startswith("#") for link in links)
    assert html == full_page().render()
    assert dict(matplotlib.rcParams) == settings


def test_saving_keeps_an_earlier_page(tmp_path):
    Page("first").save(tmp_path / "page.html")
    with pytest.raises(InputError, match="already exists"):
        Page("second").save(tmp_path / "page.html")
    assert "first" in (tmp_path / "page.html").read_text()
