"""Reads the manual's pages, and runs their examples as a reader would: in order, in one shell and one Python."""

import os
import re
import select
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from markdown_it import MarkdownIt

from tests.docs.answers import check_json, check_text
from tests.support.postgres import require_program

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "openapi.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK_SECONDS = 180

# Each interpreter reads the path of a block, runs it, and prints a line. A failure ends it.
SHELL = r"""
set -eo pipefail
shopt -s inherit_errexit
curl() {
    command curl --dump-header "$(mktemp "$block.headers.XXXXXX")" \
        ${LOCALLOGIT_API_KEY:+--oauth2-bearer "$LOCALLOGIT_API_KEY"} "$@"
}
while read -r block; do source "$block" >"$block.out" 2>"$block.err" </dev/null; echo done; done
"""
PYTHON = r"""
import os, sys
names, report = {"__name__": "__main__"}, os.dup(1)
for block in map(str.strip, sys.stdin):
    for descriptor, suffix in ((1, ".out"), (2, ".err")):
        os.dup2(os.open(block + suffix, os.O_WRONLY), descriptor)
    exec(compile(open(block, encoding="utf-8").read(), block, "exec"), names)
    os.write(report, b"done\n")
"""
INTERPRETERS = {"sh": ["bash", "-c", SHELL], "python": [sys.executable, "-u", "-c", PYTHON]}


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    code: str
    shown_as: str | None  # the language of the answer that directly follows it
    shown: str

    @property
    def shows_an_error(self):
        return self.shown_as == "json" and bool(re.search(r'^\s*\{[^{\[]*"(code|error)"\s*:\s*"', self.shown))


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    tokens, blocks = tokens_of(page), []
    for token, after in zip_longest(tokens, tokens[1:]):
        if token.type == "fence" and token.info in INTERPRETERS:
            is_answer = after and after.type == "fence" and after.info in ("json", "text")
            answer = (after.info, after.content) if is_answer else (None, "")
            blocks.append(Block(token.map[0] + 1, token.info, token.content, *answer))
    return blocks


def run_page(page, server, folder):
    """Run the examples in `folder`, and give all that they printed. The first that fails stops the page."""
    for program in sorted(set(re.findall(r"\b(?:curl|jq)\b", " ".join(block.code for block in blocks_of(page))))):
        require_program(program)
    records = folder.with_name(f"{folder.name}-blocks")
    records.mkdir()
    environment = {
        name: value for name, value in os.environ.items() if not re.search("^LOCALLOGIT_|_PROXY$", name.upper())
    }
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment["LOCALLOGIT_URL"] = server.url
    environment["LOCALLOGIT_DATA_DIR"] = str(server.settings["data_dir"])
    if key := server.settings.get("api_key"):
        environment["LOCALLOGIT_API_KEY"] = key
    printed, running = [], {}
    with ExitStack() as cleanup:
        for block in blocks_of(page):
            if block.language not in running:
                running[block.language] = cleanup.enter_context(_started(block.language, folder, environment))
            try:
                printed.append(_run(block, running[block.language], records / str(block.line), server.port))
            except AssertionError as failure:
                raise AssertionError(f"{page.name}:{block.line}: {failure}\n\n{block.code}") from None
    return "".join(printed)


@contextmanager
def _started(language, folder, environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        INTERPRETERS[language], cwd=folder, env=environment, start_new_session=True, **pipes
    ) as child:
        try:
            yield child
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)  # and whatever it left in the background


def _run(block, interpreter, path, port):
    path.write_text(re.sub(r"(localhost:|127\.0\.0\.1:|--port )8000\b", rf"\g<1>{port}", block.code), encoding="utf-8")
    streams = path.with_suffix(".out"), path.with_suffix(".err")
    for stream in streams:
        stream.touch()
    print(path, file=interpreter.stdin, flush=True)
    assert select.select([interpreter.stdout], [], [], BLOCK_SECONDS)[0], f"still running after {BLOCK_SECONDS} s"
    finished = interpreter.stdout.readline()
    out, err = (stream.read_text(encoding="utf-8", errors="replace") for stream in streams)
    assert finished, f"the block failed:\n{out[-2000:]}{err[-2000:]}"

    headers = "".join(file.read_text() for file in path.parent.glob(f"{path.name}.headers.*"))
    errors = re.findall(r"^HTTP/\S+ ([45]\d\d)", headers, re.MULTILINE)
    assert not errors or block.shows_an_error, (
        f"curl got HTTP {errors[0]}, which the page does not show:\n{out[-2000:]}"
    )
    if block.shown_as == "json":
        check_json(block.shown, out)
    elif block.shown_as == "text":
        check_text(block.shown, f"{out}\n{err}")
    return out
