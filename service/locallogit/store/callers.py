"""Who is asking. The store reads it to sign its records and to guard its rows, so that no call has to pass it on."""

from contextvars import ContextVar
from dataclasses import dataclass
from enum import IntEnum
from hashlib import blake2s

from locallogit.errors import Refusal


class Role(IntEnum):
    """Each may do all that the one before may."""

    ANYONE = 0
    PREDICT = 1
    ANALYST = 2
    ADMIN = 3


@dataclass(frozen=True, slots=True)
class Caller:
    key_name: str | None
    role: Role
    models: frozenset[str] | None = None  # the only names by which it may ask for a model


STRANGER = Caller(None, Role.ANYONE)
OPERATOR = Caller(None, Role.ADMIN)  # of a service that has no keys, or of the database itself

current_caller: ContextVar[Caller] = ContextVar("current_caller", default=OPERATOR)


def digest_of(key: bytes) -> str:
    return blake2s(key).hexdigest()  # quicker to set up than OpenSSL's SHA-256, and every request pays for it


def beyond_predict_key(what: str) -> Refusal:
    hint = "It predicts for rows that it sends. Use an analyst's or an admin's key."
    return Refusal("forbidden", f"A predict key cannot {what}.", hint=hint)
