"""Aliases: names that callers can keep using across refits."""

from fastapi import APIRouter, Response

from locallogit.api.call import PlainCall, QueryCall
from locallogit.api.openapi import takes
from locallogit.schemas.aliases import Alias, AliasRequest
from locallogit.schemas.common import Force, Page, Paging

router = APIRouter(prefix="/v1/aliases", tags=["Aliases"])


@router.put("/{name}", response_model=Alias)
@takes(query=Force, body=AliasRequest)
async def set_alias(call: QueryCall, name: str) -> Response:
    """Set or move a name, atomically. A move to another outcome or event is `alias_conflict`, unless forced."""
    force = call.query_options(Force).force
    request = await call.json_options(AliasRequest)
    return await call.look_up(lambda: call.store.aliases.set(name, request.model_id, force=force))


@router.get("", response_model=Page[Alias])
@takes(query=Paging)
async def list_aliases(call: QueryCall) -> Response:
    """The aliases, by name."""
    paging = call.query_options(Paging)
    return await call.look_up(lambda: call.store.aliases.page(paging.cursor, paging.limit))


@router.get("/{name}", response_model=Alias)
async def get_alias(call: PlainCall, name: str) -> Response:
    """The model that a name stands for."""
    return await call.look_up(lambda: call.store.aliases.get(name))


@router.delete("/{name}", status_code=204)
async def delete_alias(call: PlainCall, name: str) -> None:
    """Remove a name. Its model stays."""
    await call.run_in_store(lambda: call.store.aliases.delete(name))
