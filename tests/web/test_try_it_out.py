"""Try it out in /docs, for a route of each shape. tests/api/test_examples.py sends the examples of all routes."""

import json

from tests.web.visit import KEY


def test_the_examples_run_as_they_are_offered(open_page, locked_site):
    visit = open_page(locked_site, "docs")
    page = visit.page
    visit.button("Authorize").click()
    page.locator(".modal-ux input").first.fill(KEY)
    page.locator(".modal-ux .authorize").first.click()
    page.locator(".modal-ux .btn-done").first.click()

    def try_out(operation, file=None):
        block = page.locator(f".opblock[id$='-{operation}']")
        block.locator(".opblock-summary-control").click()
        block.locator(".try-out__btn").click()
        if file:
            chosen = {"name": "risk.json", "mimeType": "application/json", "buffer": file}
            block.locator("input[type=file]").set_input_files(chosen)
        with page.expect_response(lambda response: response.request.resource_type == "fetch") as sent:
            block.locator(".execute").click()
        content = sent.value.body()
        assert sent.value.ok, (operation, content)
        block.locator(".opblock-summary-control").click()  # Swagger UI slows down with each route that is open
        return content

    assert round(json.loads(try_out("predict"))["predictions"][0]["probability"], 3) == 0.387
    assert json.loads(try_out("upload_dataset"))["rows"] == 20
    assert json.loads(try_out("fit_model"))["kind"] == "local"
    assert json.loads(try_out("import_model", file=try_out("export_model")))["imported_from"]
    assert b"<svg" in try_out("get_plot")
