"""Aliases: names that callers can keep using across refits."""

from fastapi import Response

from locallogit.api.request import ServiceRequest
from locallogit.api.routing import InQuery, strict_router
from locallogit.schemas.aliases import Alias, AliasRequest
from locallogit.schemas.common import Force, Page, Paging

router = strict_router("/v1/aliases", "Aliases")


@router.put("/{name}", response_model=Alias)
async def set_alias(request: ServiceRequest, name: str, query: InQuery[Force], body: AliasRequest) -> Response:
    """Set or move a name, atomically. A move to another outcome or event is `alias_conflict`, unless forced."""
    return await request.look_up(lambda: request.store.aliases.set(name, body.model_id, force=query.force))


@router.get("", response_model=Page[Alias])
async def list_aliases(request: ServiceRequest, query: InQuery[Paging]) -> Response:
    """The aliases, by name."""
    return await request.look_up(lambda: request.store.aliases.page(query.cursor, query.limit))


@router.get("/{name}", response_model=Alias)
async def get_alias(request: ServiceRequest, name: str) -> Response:
    """The model that a name stands for."""
    return await request.look_up(lambda: request.store.aliases.get(name))


@router.delete("/{name}", status_code=204)
async def delete_alias(request: ServiceRequest, name: str) -> None:
    """Remove a name. Its model stays."""
    await request.run_in_store(lambda: request.store.aliases.delete(name))
