"""Named keys, and the audit trail of what their holders did."""

from fastapi import Response

from locallogit.api.request import ServiceRequest, json_response
from locallogit.api.routing import InQuery, strict_router
from locallogit.errors import Refusal
from locallogit.schemas.audit import AuditEntry, AuditPaging
from locallogit.schemas.common import Page, Paging
from locallogit.schemas.keys import Key, KeyRequest, NewKey
from locallogit.store.callers import OPERATOR

router = strict_router("/v1", "Keys and audit")


@router.post("/keys", status_code=201, response_model=NewKey)
async def add_key(request: ServiceRequest, body: KeyRequest) -> Response:
    """Make a key, which works at once. This answer is the only place where it is shown."""
    if request.caller is OPERATOR:  # or any program on the machine could lock its owner out
        hint = "Start the service with LOCALLOGIT_API_KEY set, and use that key to make the others."
        raise Refusal("key_conflict", "The service asks for no key, so a new one would limit nobody.", hint=hint)
    return json_response(await request.run_in_store(lambda: request.store.keys.add(body)), 201)


@router.get("/keys", response_model=Page[Key])
async def list_keys(request: ServiceRequest, query: InQuery[Paging]) -> Response:
    """The named keys that are in force, by name."""
    return await request.look_up(lambda: request.store.keys.page(query.cursor, query.limit))


@router.delete("/keys/{name}", status_code=204)
async def revoke_key(request: ServiceRequest, name: str) -> None:
    """Revoke a key. Every worker and replica refuses it within two seconds."""
    await request.run_in_store(lambda: request.store.keys.revoke(name))


@router.get("/audit", response_model=Page[AuditEntry])
async def list_audit(request: ServiceRequest, query: InQuery[AuditPaging]) -> Response:
    """Who uploaded, fitted, imported, exported or deleted what, moved an alias or changed a key; newest first."""
    return await request.look_up(lambda: request.store.audit.page(query))
