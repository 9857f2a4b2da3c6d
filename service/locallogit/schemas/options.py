"""The options of a request as a plain list, from which the client's keywords and the command line's flags are made."""

from dataclasses import dataclass, replace
from functools import cache
from types import NoneType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints


@dataclass(frozen=True)
class Option:
    name: str
    type: Any  # without its constraints, which the service checks
    is_required: bool
    default: object
    description: str

    @property
    def forms(self) -> list[Any]:
        """The types that a value may have."""
        return [form for form in _members(self.type) if form is not NoneType]

    @property
    def is_list(self) -> bool:
        return any(get_origin(form) is list for form in self.forms)


@cache
def options_of(*shapes: Any) -> dict[str, Option]:
    """By name. A shape is a class of `Options`, or a union of them."""
    options: dict[str, Option] = {}
    for fields in (member.model_fields for shape in shapes for member in _members(shape)):
        types = get_type_hints(SimpleNamespace(__annotations__={name: fields[name].annotation for name in fields}))
        for name, field in fields.items():
            if name in options:
                options[name] = replace(options[name], type=options[name].type | types[name])
            else:
                options[name] = Option(name, types[name], field.is_required(), field.default, field.description or "")
    return options


def _members(hint: Any) -> list[Any]:
    if get_origin(hint) is Annotated:
        return _members(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [member for part in get_args(hint) for member in _members(part)]
    return [hint]
