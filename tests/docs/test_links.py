import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, tokens_of


def anchors_of(page):
    """As GitHub makes them from the headings."""
    seen = Counter()
    for opening, inline in pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            anchor = re.sub(r"[^\w\- ]", "", "".join(child.content for child in inline.children).lower()).replace(
                " ", "-"
            )
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    tokens = [child for token in tokens_of(page) for child in (token, *(token.children or ()))]
    links = {token.attrs[name] for token in tokens for name in ("href", "src") if name in token.attrs}
    html = "".join(token.content for token in tokens if token.type.startswith("html"))
    broken, anchors = [], {}
    for link in sorted(links | set(re.findall(r'(?:href|src)="([^"]+)"', html))):
        parts = urlsplit(link)
        if parts.scheme or parts.netloc:
            continue
        target = page.parent / unquote(parts.path) if parts.path else page
        if parts.fragment and target.suffix == ".md" and target.exists():
            anchors[target] = anchors.get(target) or set(anchors_of(target))
        if not target.exists() or (
            parts.fragment and unquote(parts.fragment) not in anchors.get(target, [parts.fragment])
        ):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert broken_links(page) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes_being_run_through_another_name_for_its_language(page):
    languages = {token.info for token in tokens_of(page) if token.type == "fence"}
    assert not languages & {"", "bash", "shell", "zsh", "py", "python3"}


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text('# A `b`\n[1](#a-b) [2](page.md#c) ![3](gone.png) [4](https://example.org/x) <img src="no.svg">')
    assert broken_links(page) == ["gone.png", "no.svg", "page.md#c"]
