"""Aliases: names that callers can keep using across refits."""

from fastapi import Response

from locallogit.api.description import IF_MATCH
from locallogit.api.request import ServiceRequest, json_response
from locallogit.api.routing import InQuery, strict_router
from locallogit.schemas.aliases import Alias, AliasMove, AliasRequest, HistoryPaging
from locallogit.schemas.common import Force, Page, Paging
from locallogit.store.aliases import IfMatch

router = strict_router("/v1/aliases", "Aliases")


@router.put("/{name}", response_model=Alias, openapi_extra=IF_MATCH)
async def set_alias(request: ServiceRequest, name: str, query: InQuery[Force], body: AliasRequest) -> Response:
    """Set or move a name, atomically.

    A move that would break a caller is `alias_conflict`, unless forced: to another outcome or event, or to a model that
    needs a new column, takes a column as another type, or has lost a level.
    """
    aliases, expected = request.store.aliases, _if_match(request)
    return _tagged(
        await request.run_in_store(lambda: aliases.set(name, body.model_id, force=query.force, if_match=expected))
    )


@router.post("/{name}/rollback", response_model=Alias, openapi_extra=IF_MATCH)
async def rollback_alias(request: ServiceRequest, name: str, query: InQuery[Force]) -> Response:
    """Undo the last move, with the checks and the answer of a move. A second rollback undoes the move before that."""
    aliases, expected = request.store.aliases, _if_match(request)
    return _tagged(await request.run_in_store(lambda: aliases.roll_back(name, force=query.force, if_match=expected)))


@router.get("", response_model=Page[Alias])
async def list_aliases(request: ServiceRequest, query: InQuery[Paging]) -> Response:
    """The aliases, by name."""
    return await request.look_up(lambda: request.store.aliases.page(query.cursor, query.limit))


@router.get("/{name}", response_model=Alias)
async def get_alias(request: ServiceRequest, name: str) -> Response:
    """The model that a name stands for. Its id is also the `ETag`."""
    return _tagged(await request.run_in_store(lambda: request.store.aliases.get(name)))


@router.get("/{name}/history", response_model=Page[AliasMove])
async def get_alias_history(request: ServiceRequest, name: str, query: InQuery[HistoryPaging]) -> Response:
    """Who moved the name, when and where to; newest first. The history stays when the alias is deleted."""
    return await request.look_up(lambda: request.store.aliases.history(name, query.cursor, query.limit))


@router.delete("/{name}", status_code=204, openapi_extra=IF_MATCH)
async def delete_alias(request: ServiceRequest, name: str) -> None:
    """Remove a name. Its model stays."""
    await request.run_in_store(lambda: request.store.aliases.delete(name, if_match=_if_match(request)))


def _tagged(alias: Alias) -> Response:
    return json_response(alias, headers={"ETag": f'"{alias.model_id}"'})


def _if_match(request: ServiceRequest) -> IfMatch:
    """The quotes may be left out. A proxy that compresses marks a tag as weak, but it still names the same model."""
    if not (lines := request.headers.getlist("if-match")):
        return None
    return [tag.strip().removeprefix("W/").strip('"') for tag in ",".join(lines).split(",")]
