"""Locally weighted logistic regression. A prediction starts in predictor.py."""
