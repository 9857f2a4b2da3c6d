"""The order in which to try the examples of the schema, with what a reader carries from one to the next."""

import json

from tests.support.server import wait_for


def try_every_example(schema, send):
    """`send(operation_id, **changes)` sends an example, checks that it succeeded, and gives the answer's bytes.

    The changes are those that the route's "To try it" asks for: a parameter by its name, `body`, or `file`.
    """
    untried = {operation["operationId"] for operations in schema["paths"].values() for operation in operations.values()}

    def run(name, **changes):
        untried.discard(name)
        return send(name, **changes)

    def made(name, **changes):
        return json.loads(run(name, **changes))["id"]

    run("delete_dataset", dataset_id=made("upload_dataset"))
    run("delete_model", model_id=made("fit_model"))
    run("import_model", file=run("export_model"))
    run("set_alias")
    run("set_alias", body={"model_id": "pima-global"})
    for name in ("rollback_alias", "delete_alias", "add_key", "revoke_key"):
        run(name)
    job_id = made("evaluate_model", Prefer="respond-async")
    wait_for(lambda: json.loads(run("get_job", job_id=job_id))["finished_at"])
    run("get_job_result", job_id=job_id)
    run("cancel_job", job_id=job_id)
    for name in sorted(untried):
        run(name)
