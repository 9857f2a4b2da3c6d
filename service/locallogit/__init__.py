"""Risk prediction by global and locally weighted logistic regression."""

__version__ = "0.1.0"
