"""Jobs on the wire."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from locallogit.schemas.common import Answer, Problem

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(Answer):
    id: str
    kind: str = Field(description="`upload`, `fit`, `predict`, `plot`, `import`, `export`, or an analysis's name")
    status: JobStatus
    progress: float = Field(description="From 0 to 1")
    attempts: int = Field(description="More than one if a worker died while running it")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None = Field(description="When the job and its result go. A fitted model stays.")
    result_url: str | None
    error: Problem | None
