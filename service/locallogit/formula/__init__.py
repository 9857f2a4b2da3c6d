"""Formula text to a term tree; term tree and columns to a design matrix."""
