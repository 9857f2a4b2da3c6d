"""Logistic regression fitted afresh around each query."""
