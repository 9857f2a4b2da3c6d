"""The examples' test must be able to fail."""

import pytest

from tests.docs.answers import check_json, check_text
from tests.docs.pages import run_page

MISSING = "curl -s localhost:8000/v1/models/nothing"


def run(text, server, folder):
    page = folder.parent / "page.md"
    page.write_text(text)
    return run_page(page, server, folder)


@pytest.mark.parametrize(
    "block, complaint",
    [
        ("```sh\nfalse\necho after\n```", "block failed"),
        ("```sh\nfalse | cat\n```", "block failed"),
        ("```sh\nX=$(false; echo x)\n```", "block failed"),
        ("```python\n1 / 0\n```", "ZeroDivisionError"),
        (f"```sh\nID=$({MISSING} | jq .id)\n```", "HTTP 404"),
        (f'```sh\n{MISSING}\n```\n```json\n{{"code": "busy"}}\n```', "answer.code"),
        ("```sh\necho 0.26\n```\n```json\n0.2\n```", "as 0.2, but it is 0.26"),
        ("```python\nprint('a 1')\n```\n```text\na 2\n```", "not in the output"),
    ],
)
def test_a_faulty_block_stops_its_page(block, complaint, server, folder):
    with pytest.raises(AssertionError, match=rf"(?s)page.md:1: .*{complaint}"):
        run(f"{block}\n\n```sh\ntouch later\n```", server, folder)
    assert not (folder / "later").exists()


def test_blocks_share_their_state_and_may_show_an_error(server, folder):
    blocks = [
        "```sh\nA=1\n```\n```python\nb = 2\n```\n```console\nfalse\n```",
        f'```sh\n{MISSING}\n```\n```json\n{{"status": 404, "code": "not_found"}}\n```',
        "```sh\necho $A\n```\n```python\nprint(b)\n```",
    ]
    assert run("\n".join(blocks), server, folder).endswith("1\n2\n")


def test_an_answer_may_be_rounded_and_shortened():
    output = 'note\n{"id": "m_0123456789", "p": [0.0745001, 2], "n": 1650.2, "text": "one two", "more": null}'
    check_json('{"id": "m_…", "p": [0.075, …], "n": 1650, "text": "one…"}', output)
    check_text("Model m_abcdef12: 0.12\n…\nend  1,200", "Model m_999999: 0.1249\nother\nend 1200")


@pytest.mark.parametrize(
    "shown", ['{"p": 0.074}', '{"p": 0}', '{"q": 1}', '{"flags": []}', '{"p": null}', '{"ok": 1}', '{"s": "no"}', "{p}"]
)
def test_a_wrong_answer_is_found(shown):
    with pytest.raises(AssertionError):
        check_json(shown, '{"p": 0.0746, "flags": ["reduced"], "ok": true, "s": "ok"}')
