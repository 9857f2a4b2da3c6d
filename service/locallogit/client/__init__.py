"""A Python client of the service. It computes nothing: every number comes over HTTP."""

from locallogit.client.calls import Client
from locallogit.client.errors import (
    Busy,
    Cancelled,
    Conflict,
    Forbidden,
    InvalidInput,
    NotFound,
    ServiceError,
    ServiceWarning,
    Unauthorized,
    Unavailable,
    Unreachable,
)

__all__ = [
    "Busy",
    "Cancelled",
    "Client",
    "Conflict",
    "Forbidden",
    "InvalidInput",
    "NotFound",
    "ServiceError",
    "ServiceWarning",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
]
