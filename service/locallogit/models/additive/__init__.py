"""Additive models: a curve for each predictor, and a surface for each pair that matters."""
