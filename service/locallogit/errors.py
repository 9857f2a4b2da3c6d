"""The one error that callers see, and the HTTP status of each of its codes."""

from collections.abc import Sequence
from typing import Any

STATUS_OF_CODE = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "not_acceptable": 406,
    "request_stalled": 408,
    "dataset_in_use": 409,
    "model_in_use": 409,
    "alias_conflict": 409,
    "no_result": 409,
    "key_conflict": 409,
    "precondition_failed": 412,
    "too_large": 413,
    "unsupported_encoding": 415,
    "invalid_request": 422,
    "unreadable_file": 422,
    "invalid_formula": 422,
    "unknown_column": 422,
    "mixed_column": 422,
    "invalid_outcome": 422,
    "ambiguous_event": 422,
    "ambiguous_levels": 422,
    "ambiguous_type": 422,
    "suspect_code": 422,
    "separation": 422,
    "not_converged": 422,
    "no_training_rows": 422,
    "missing_column": 422,
    "unknown_level": 422,
    "invalid_value": 422,
    "limit_exceeded": 422,
    "idempotency_conflict": 422,
    "busy": 429,
    "internal_error": 500,
    "unavailable": 503,
    "timed_out": 504,
    "storage_full": 507,
}


class Refusal(Exception):
    """Why a request cannot be served. `detail` names the cause, `hint` the remedy, and `row` counts from one."""

    def __init__(
        self,
        code: str,
        detail: str,
        *,
        hint: str | None = None,
        column: str | None = None,
        row: int | None = None,
        remedies: Sequence[Any] = (),  # of schemas.common.Remedy, which lies above this module
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.status = STATUS_OF_CODE[code]
        self.detail = detail
        self.hint = hint
        self.column = column
        self.row = row
        self.remedies = remedies

    def __reduce__(self) -> tuple[object, ...]:
        """So that a worker of Dask or Spark can send it back."""
        return type(self), (self.code, self.detail), vars(self)


def refuse_if_over(limit: int, count: float, what: str, hint: str | None = None, column: str | None = None) -> None:
    """`what` is the start of the refusal's sentence, and names the count."""
    if count > limit:
        raise Refusal("limit_exceeded", f"{what}, and the limit is {limit:,}.", hint=hint, column=column)
