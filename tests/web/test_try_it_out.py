"""Every route runs from "Try it out" in /docs, as it is offered."""

import itertools
import json

from tests.support.examples import try_every_example
from tests.support.server import Server, answer

KEY = "readers-key"


def test_every_example_runs(open_page):
    with Server(demo=True, api_key=KEY) as server:
        visit = open_page(server, "docs")
        page = visit.page
        sent_so_far = itertools.count()

        def start_afresh():
            """Swagger UI slows down with each answer that it holds."""
            page.goto(f"{server.url}/docs")
            visit.button("Authorize").click()
            page.locator(".modal-ux input").first.fill(KEY)
            page.locator(".modal-ux .authorize").first.click()
            page.locator(".modal-ux .btn-done").first.click()

        def send(name, body=None, file=None, **changes):
            if next(sent_so_far) % 12 == 0:
                start_afresh()
            block = page.locator(f".opblock[id$='-{name}']")
            block.locator(".opblock-summary-control").dispatch_event("click")
            block.locator(".opblock-section").first.wait_for()
            if not block.locator(".try-out__btn.cancel").count():
                block.locator(".try-out__btn").dispatch_event("click")
            for parameter, value in changes.items():
                control = block.locator(f"tr[data-param-name='{parameter}']").locator("input, select")
                (control.select_option if control.evaluate("one => one.matches('select')") else control.fill)(value)
            if body:
                block.locator("textarea.body-param__text").fill(json.dumps(body))
            if file:
                block.locator("input[type=file]").set_input_files(
                    {"name": "risk.json", "mimeType": "application/json", "buffer": file}
                )
            with page.expect_response(lambda response: response.request.resource_type == "fetch") as sent:
                block.locator(".execute").dispatch_event("click")
            content = b"" if sent.value.status == 204 else sent.value.body()
            assert sent.value.ok, (name, content)
            block.locator(".opblock-summary-control").dispatch_event("click")
            return content

        try_every_example(answer(server.client.get("/openapi.json")), send)
