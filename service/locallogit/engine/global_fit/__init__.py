"""One logistic regression over all rows: its basis, its fit, separation and profile likelihoods."""
