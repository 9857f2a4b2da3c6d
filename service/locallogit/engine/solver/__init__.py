"""Newton's method for logistic likelihoods, and the sums over rows that it needs."""
