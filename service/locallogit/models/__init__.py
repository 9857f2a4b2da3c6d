"""Global and local models: fit, predict, evaluate, to and from plain data."""
