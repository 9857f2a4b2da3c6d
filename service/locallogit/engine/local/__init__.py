"""Locally weighted logistic regression: windows, their fits and intervals, and the choice of window."""

from locallogit.engine.local.curve import smooth_curve

__all__ = ["smooth_curve"]
