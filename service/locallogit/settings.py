"""What an operator can choose. Each setting is also an environment variable: `port` is LOCALLOGIT_PORT."""

import ipaddress
import os
import re
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    ByteSize,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from locallogit.errors import Refusal
from locallogit.limits import Limits

PREFIX = "LOCALLOGIT_"


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_ignore_empty=True, hide_input_in_errors=True, allow_inf_nan=False, frozen=True
    )

    host: str = Field(default="127.0.0.1", description="Address to listen on")
    port: int = Field(default=8000, ge=0, le=65535, description="Port to listen on")
    workers: PositiveInt = Field(default=1, description="Server processes")
    api_key: SecretStr | None = Field(default=None, description="Key that opens every route")
    predict_key: SecretStr | None = Field(default=None, description="Key that may only predict for rows that it sends")
    demo: bool = Field(default=False, description="Load the example datasets and their models")
    log_level: Literal["debug", "info", "warning", "error"] = Field(default="info", description="Least level logged")

    data_dir: Path = Field(default=Path("locallogit-data"), description="Folder of the SQLite database")
    database_url: SecretStr | None = Field(default=None, description="A postgresql:// URL, in place of SQLite")
    in_memory: bool = Field(default=False, description="Write nothing to disk")
    models: Path | None = Field(default=None, description="Folder of model files to serve, read-only, with no database")
    max_storage_bytes: PositiveInt | None = Field(default=None, description="Size of the SQLite or in-memory database")
    cache_bytes: NonNegativeInt = Field(default=2 * 2**30, description="Memory for cached datasets and models")

    work_threads: PositiveInt = Field(default=4, description="Slow requests that a worker serves at once")
    max_waiting_requests: NonNegativeInt = Field(default=64, description="Slow requests that may wait for a thread")
    request_seconds: PositiveFloat = Field(default=540, description="Deadline of a request that is not a job")
    stall_seconds: PositiveFloat = Field(default=30, description="How long a request may stall on its way in")
    idle_seconds: PositiveInt = Field(default=75, description="How long a connection may lie unused")
    shutdown_seconds: PositiveInt = Field(default=30, description="How long a stop waits for requests in flight")

    job_threads: NonNegativeInt = Field(default=2, description="Jobs that a worker runs at once")
    max_queued_jobs: PositiveInt = Field(default=100, description="Jobs that may wait, over all workers")
    job_lease_seconds: float = Field(default=20, ge=1, description="Silence after which a worker's job is taken over")
    job_expiry_seconds: PositiveFloat = Field(default=86_400, description="Life of a finished job and its result")
    idempotency_seconds: PositiveFloat = Field(default=86_400, description="Life of an Idempotency-Key")

    @field_validator("api_key", "predict_key", "database_url")
    @classmethod
    def _empty_is_none(cls, secret: SecretStr | None) -> SecretStr | None:
        text = secret.get_secret_value().strip() if secret else ""
        return SecretStr(text) if text else None

    @field_validator("api_key", "predict_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not re.fullmatch(r"[ -~]+", key.get_secret_value()):
            raise ValueError("a key travels in a header, so it must be printable ASCII")
        return key

    @field_validator("*", mode="before")
    @classmethod
    def _size_with_unit(cls, value: object, field: ValidationInfo) -> object:
        if isinstance(value, str) and str(field.field_name).endswith("_bytes"):
            with suppress(ValidationError):
                return int(TypeAdapter(ByteSize).validate_python(value))
        return value

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: object) -> str:
        return str(level).lower()

    @model_validator(mode="after")
    def _settings_agree(self) -> Self:
        if not self.api_key and not self.is_loopback:
            raise ValueError(f"listening on {self.host!r} would open the data to the network: set {PREFIX}API_KEY")
        if self.predict_key and not self.api_key:
            raise ValueError(f"{PREFIX}PREDICT_KEY limits nobody while every route is open: set {PREFIX}API_KEY too")
        if self.predict_key and self.predict_key == self.api_key:
            raise ValueError(f"{PREFIX}PREDICT_KEY must differ from {PREFIX}API_KEY")
        if self.database_url and not self.database_url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError(f"{PREFIX}DATABASE_URL must start with postgresql://; for SQLite set {PREFIX}DATA_DIR")
        if self.database_url and self.in_memory:
            raise ValueError(f"--in-memory stores nothing, so it cannot be used with {PREFIX}DATABASE_URL")
        if self.database_url and self.max_storage_bytes:
            raise ValueError(f"{PREFIX}MAX_STORAGE_BYTES does not apply to PostgreSQL")
        if self.models and (self.database_url or self.demo):
            raise ValueError(
                f"--models serves only its folder, so it cannot be used with --demo or {PREFIX}DATABASE_URL"
            )
        if self.in_memory and self.workers > 1 and not self.models:
            raise ValueError("workers share data through the database, so --in-memory allows only one")
        return self

    @property
    def is_loopback(self) -> bool:
        try:
            return self.host == "localhost" or ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False

    def environment(self) -> dict[str, str]:
        """The variables that give another process these settings. An empty one stands for none."""
        values = {name: value.get_secret_value() if isinstance(value, SecretStr) else value for name, value in self}
        return {PREFIX + name.upper(): "" if value is None else str(value) for name, value in values.items()}


def load_settings(**overrides: Any) -> Settings:
    """The environment's settings under `overrides`, or a refusal that a person can act on."""
    known = [name.upper() for name in Settings.model_fields]
    for variable in os.environ:  # ignoring DATABASE_URI would quietly put the data in SQLite
        name = variable.removeprefix(PREFIX).upper()
        if variable.startswith(PREFIX) and name not in known and (meant := get_close_matches(name, known, 1, 0.8)):
            raise Refusal("invalid_request", f"{variable} is not a setting. Did you mean {PREFIX}{meant[0]}?")
    try:
        return Settings(**overrides)
    except ValidationError as error:
        faults = [
            "".join(f"{PREFIX}{name}: ".upper() for name in fault["loc"]) + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise Refusal("invalid_request", f"Bad settings: {'; '.join(faults)}.") from None
