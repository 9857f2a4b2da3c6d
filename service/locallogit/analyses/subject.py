"""What an analysis is given beside its request, and what it gives back if it makes a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from locallogit.encoding.observing import observe
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.schemas.datasets import Dataset
from locallogit.schemas.kinds.shared import ModelOrigin
from locallogit.tables.table import Table


@dataclass(frozen=True)
class Subject:
    model_id: str
    model: Model
    load_training: Callable[[], Table]
    held_out: Table | None  # the request's `dataset_id`
    limits: Limits
    origin: ModelOrigin | None = None  # of a stored model
    describe_dataset: Callable[[str], Dataset] | None = None
    held_out_is_its_file: bool = False  # by its SHA-256, which is all that a model without its rows can go by

    @cached_property
    def training(self) -> Table:
        return self.load_training()

    @cached_property
    def has_rows(self) -> bool:
        """False for a model that was imported, or that outlived its dataset."""
        try:
            return self.training.rows > 0
        except Refusal as refusal:
            if refusal.code != "no_training_rows":
                raise
            return False

    @cached_property
    def observations(self) -> Observations:
        """The training rows that the fit used."""
        return observe(self.model.encoding, self.training)


@dataclass(frozen=True)
class NewModel:
    model: Model
    dataset_id: str
    name: str | None = None
