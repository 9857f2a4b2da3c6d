"""The options and the answer of each kind of model."""
