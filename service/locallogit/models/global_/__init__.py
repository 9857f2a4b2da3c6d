"""Ordinary logistic regression. The folder has an underscore because `global` is a word of Python."""
