"""How good predicted risks are: scores, calibration, and the folds of a cross-validation."""
