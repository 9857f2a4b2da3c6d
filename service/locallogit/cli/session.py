"""What the commands that call the service share: their options, their client, and how a failure ends them."""

import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from locallogit.cli.as_typed import as_typed, flag_for
from locallogit.cli.flags import as_flag, value_of
from locallogit.cli.terminal import REFUSED, UNAVAILABLE, fail, progress_bar, warn
from locallogit.schemas.datasets import DATASET_ID
from locallogit.schemas.options import options_of

if TYPE_CHECKING:
    from locallogit.client import Client

Url = Annotated[str | None, Option(help="The service. By default LOCALLOGIT_URL, or http://127.0.0.1:8000.")]
ApiKey = Annotated[str | None, Option(help="By default LOCALLOGIT_API_KEY, which other users cannot see.")]
Json = Annotated[bool, Option("--json", help="Print the service's answer as JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only the id.")]
Model = Annotated[str, Argument(help="A model's id or alias.")]
HeldOut = Annotated[str | None, Option("--on", help="Use this dataset, or this file, which is not kept.")]
Source = Annotated[str, Option("--on", help="Use this dataset, or this file, which is kept with the new model.")]
Given = dict[str, Any]
Command = Callable[..., None]


def calls_service(*shapes: Any, leave_out: Collection[str] = ()) -> Callable[[Command], Command]:
    """Give a command a connected `client` and, if it has `shapes`, a flag for each of their `options`.

    The command's own parameters win over options of the same name, and a `dataset_id` becomes --on.
    """

    def decorate(command: Command) -> Command:
        own = {name: each for name, each in signature(command).parameters.items() if name not in ("client", "options")}
        options = {name: each for name, each in options_of(*shapes).items() if name not in {*own, *leave_out}}
        dataset = options.pop("dataset_id", None)
        is_source = dataset is not None and dataset.is_required  # only a request that makes a model insists on one
        added = {"held_out": Source if is_source else HeldOut} if dataset else {}
        flags = {name: flag_for(name) for name in options_of(*shapes) if name in options or _is_flag(own.get(name))}
        flags |= {"dataset_id": "--on"} if added else {}
        added |= {"url": Url, "api_key": ApiKey}

        def run(url: str | None, api_key: str | None, held_out: str | None = None, **given: Any) -> None:
            arguments = {name: given.pop(name) for name in own}
            chosen = {name: value_of(options[name], value) for name, value in given.items() if value not in (None, [])}
            with _connected(url, api_key, arguments.get("as_json", False), flags) as client, ExitStack() as uploads:
                if held_out is not None:
                    chosen["dataset_id"] = uploads.enter_context(dataset_for(client, held_out, keep=is_source))
                command(client, **arguments, **({"options": chosen} if shapes else {}))

        shared = [
            Parameter(
                name, Parameter.KEYWORD_ONLY, default=Parameter.empty if hint is Source else None, annotation=hint
            )
            for name, hint in added.items()
        ]
        vars(run)["__signature__"] = Signature([*own.values(), *map(as_flag, options.values()), *shared])
        run.__name__, run.__doc__, run.__annotations__ = command.__name__, command.__doc__, {}
        return run

    return decorate


def _is_flag(parameter: Parameter | None) -> bool:
    return parameter is not None and parameter.default is None


@contextmanager
def _connected(url: str | None, api_key: str | None, as_json: bool, flags: dict[str, str]) -> Iterator["Client"]:
    from locallogit.client import Client, ServiceError, ServiceWarning, Unauthorized, Unavailable

    warnings.simplefilter("ignore", ServiceWarning)  # each command prints its own
    try:
        with Client(url, api_key) as client:
            yield client
    except ServiceError as error:
        detail, hint = error.detail, error.hint and as_typed(error.hint, flags)
        if error.code == "invalid_request" and not as_json:
            detail = as_typed(detail, flags)
        if isinstance(error, Unauthorized):
            hint = "Set LOCALLOGIT_API_KEY, or give --api-key."
        exit_code = UNAVAILABLE if isinstance(error, Unavailable) else REFUSED
        fail(error.code, detail, hint, as_json, exit_code, status=error.status, column=error.column, row=error.row)
    except BrokenPipeError:  # whoever read the output has seen enough
        raise
    except OSError as error:
        action = f"open {error.filename}" if error.filename else "read or write"
        fail("file_error", f"Cannot {action}: {error.strerror}.", None, as_json)


def file_named(name: str) -> Path | bytes:
    return sys.stdin.buffer.read() if name == "-" else Path(name)


@contextmanager
def dataset_for(client: "Client", source: str, *, keep: bool = False) -> Iterator[str]:
    """The id of a dataset, or of a file uploaded for the purpose. That stays only with `keep`, and if all goes well."""
    from locallogit.client import ServiceError

    if DATASET_ID.fullmatch(source):
        yield source
        return
    with progress_bar("Uploading") as progress:
        dataset = client.upload(file_named(source), name=label_of(source), progress=progress)
    warn(dataset.warnings)
    kept = False
    try:
        yield dataset.id
        kept = keep
    finally:
        if not kept:
            with suppress(ServiceError):
                client.delete_dataset(dataset)


def label_of(file: str) -> str | None:
    return None if file == "-" else Path(file).name.encode(errors="replace").decode()[:200]


def suffix_of(output: Path, known: tuple[str, ...]) -> Any:
    """Checked before the work is done."""
    if (suffix := output.suffix.lower().removeprefix(".")) not in known:
        raise typer.BadParameter(f"the name must end in .{' or .'.join(known)}.", param_hint="--output")
    if not output.parent.is_dir():
        raise typer.BadParameter(f"there is no folder {str(output.parent)!r}.", param_hint="--output")
    return suffix
