"""Keyword arguments and their documentation, taken from the service's schemas. The service checks their values."""

import inspect
from collections.abc import Callable, Collection
from inspect import Parameter
from typing import Any, TypeVar

from locallogit.schemas.analyses import Analysis
from locallogit.schemas.options import Option, options_of

Method = TypeVar("Method", bound=Callable[..., Any])


def keywords_of(*shapes: Any, leave_out: Collection[str] = ()) -> Callable[[Method], Method]:
    """Spell out a method's `**options`, for `help` and for notebooks."""

    def spell_out(method: Method) -> Method:
        *own, _ = (signature := inspect.signature(method)).parameters.values()
        taken = {*leave_out, *(parameter.name for parameter in own)}
        options = [option for name, option in options_of(*shapes).items() if name not in taken]
        vars(method)["__signature__"] = signature.replace(parameters=[*own, *map(_parameter, options)])
        method.__doc__ = documented(inspect.getdoc(method) or "", options)
        return method

    return spell_out


def signature_of(analysis: Analysis) -> inspect.Signature:
    """An option that is required, or is the only one, may be given by position."""
    options = analysis.options
    by_position = [option for option in options if option.is_required or len(options) == 1]
    parameters = [
        Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
        Parameter("model" if analysis.is_of_one_model else "models", Parameter.POSITIONAL_OR_KEYWORD),
        *(_parameter(option).replace(kind=Parameter.POSITIONAL_OR_KEYWORD) for option in by_position),
        *(_parameter(option) for option in options if option not in by_position),
        Parameter("progress", Parameter.KEYWORD_ONLY, default=None),
    ]
    return inspect.Signature(parameters)


def documented(summary: str, options: list[Option]) -> str:
    meanings = [f"{option.name}: {option.description}" for option in options if option.description]
    return "\n".join([summary, "", *meanings]).strip()


def _parameter(option: Option) -> Parameter:
    default = Parameter.empty if option.is_required else option.default
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=default, annotation=option.type)
