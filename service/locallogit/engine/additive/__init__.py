"""Additive logistic regression: a curve for each variable and a surface for a few pairs, all shrunk as the data say."""
