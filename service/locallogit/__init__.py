"""Risk prediction by global and locally weighted logistic regression."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from locallogit.loading import LoadedModel

__version__ = "0.1.0"


def load(file: str | PathLike[str] | bytes) -> "LoadedModel":
    """Open a model file, by its path or its content, to predict in this process: `load("risk.json").predict(frame)`."""
    from locallogit.loading import open_model  # here, so that the client and the command line start without NumPy

    return open_model(file)
