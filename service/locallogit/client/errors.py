"""What the client raises. Catch a class for a kind of failure, and read `code` for its exact cause."""

from dataclasses import dataclass

import httpx
from pydantic import ValidationError

from locallogit.schemas.common import Problem


class ServiceWarning(UserWarning):
    """Something to know about an answer, such as separated data. The answer's `warnings` has it too."""


@dataclass(eq=False)
class ServiceError(Exception):
    """`detail` names the cause and `hint` the remedy. `row` counts from one, and `status` is None with no answer."""

    code: str
    detail: str
    hint: str | None = None
    status: int | None = None
    column: str | None = None
    row: int | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.detail, self.hint, f"[{self.code}]")))


class InvalidInput(ServiceError):
    """The file, formula, options or rows were refused."""


class Unauthorized(ServiceError):
    """The key is missing or wrong."""


class Forbidden(ServiceError):
    """The key does not allow this."""


class NotFound(ServiceError):
    """There is no such dataset, model, alias, key or job."""


class Conflict(ServiceError):
    """Something else depends on what was to be changed, or someone changed it first."""


class Cancelled(ServiceError):
    """Someone else cancelled the job."""


class Unavailable(ServiceError):
    """The service cannot serve now, and the retries are used up. The same call may succeed later."""


class Busy(Unavailable):
    """Its queues are full."""


class Unreachable(Unavailable):
    """No answer came."""


ERROR_OF_STATUS: dict[int, type[ServiceError]] = {
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    412: Conflict,
    413: InvalidInput,
    422: InvalidInput,
    429: Busy,
    502: Unavailable,
    503: Unavailable,
    504: Unavailable,
}


def error_from(problem: Problem) -> ServiceError:
    kind = ERROR_OF_STATUS.get(problem.status, ServiceError)
    return kind(problem.code, problem.detail, problem.hint, problem.status, problem.column, problem.row)


def refusal_in(response: httpx.Response) -> ServiceError:
    try:
        return error_from(Problem.model_validate_json(response.content))
    except ValidationError:
        return foreign_answer(response)


def foreign_answer(response: httpx.Response) -> ServiceError:
    """For an answer that came from a proxy, or from another program on that port."""
    status = response.status_code
    kind = ServiceError if status == 404 else ERROR_OF_STATUS.get(status, ServiceError)  # that 404 is not about an id
    detail = f"{response.url.netloc.decode()} answered {status} {response.reason_phrase}, but not as locallogit does."
    return kind("unexpected_answer", detail, "Check the URL, and any proxy in front of the service.", status)
