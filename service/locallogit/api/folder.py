"""`serve --models DIR`: the folder's model files, held in memory, and a service that changes nothing."""

import re
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from locallogit.errors import Refusal
from locallogit.jobs.imports import add_opened
from locallogit.model_files.reading import read_model
from locallogit.schemas.analyses import ANALYSES
from locallogit.store.store import Store

SUFFIXES = (".json", ".json.gz")
ANALYSES_THAT_ONLY_READ = re.compile(
    "|".join(one.path.replace("{model_id}", "[^/]+") for one in ANALYSES.values() if not one.stores_model)
)


def load_folder(store: Store, folder: Path) -> None:
    """One bad file stops the start, so that a broken release never takes traffic.

    Each model keeps the id in its file, so that all workers and replicas give it the same one.
    """
    checksums: dict[str, str] = {}
    for alias, path in _files_in(folder).items():
        try:
            opened = read_model(path.read_bytes(), store.limits)
            if (id := opened.origin.id) not in checksums:
                add_opened(store, opened, id=id)
            if checksums.setdefault(id, opened.checksum) != opened.checksum:
                raise Refusal("unreadable_file", f"Another file holds a different export of {id}.", hint="Keep one.")
            store.aliases.set(alias, id)
        except Refusal as refusal:
            raise Refusal(refusal.code, f"{path}: {refusal.detail}", hint=refusal.hint) from None
        except OSError as error:
            raise Refusal("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None


def _files_in(folder: Path) -> dict[str, Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise Refusal("invalid_request", f"Cannot read the folder {folder}: {error.strerror}.") from None
    files: dict[str, Path] = {}
    for path in paths:
        # Hidden files are those of editors and of macOS, and the links of a Kubernetes volume.
        if path.name.lower().endswith(SUFFIXES) and not path.name.startswith("."):
            alias = path.name[: path.name.lower().rindex(".json")]
            if files.setdefault(alias, path) != path:
                raise Refusal("invalid_request", f"{files[alias]} and {path} would both have the alias {alias!r}.")
    if not files:
        hint = "Write one with `locallogit export MODEL -o NAME.json`."
        raise Refusal("invalid_request", f"The folder {folder} holds no .json file.", hint=hint)
    return files


def read_only(app: ASGIApp) -> ASGIApp:
    """Predictions do not come this way: the gateway calls them directly."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _only_reads(scope["method"], scope["path"]):
            raise refusal_to("store, rename or delete anything")
        await app(scope, receive, send)

    return guarded


def _only_reads(method: str, path: str) -> bool:
    return method in ("GET", "HEAD") or (method == "POST" and bool(ANALYSES_THAT_ONLY_READ.fullmatch(path)))


def refusal_to(what: str) -> Refusal:
    detail = f"This service reads its models from a folder, so it cannot {what}."
    return Refusal("forbidden", detail, hint="Change the files and restart it, or use a service with a database.")
