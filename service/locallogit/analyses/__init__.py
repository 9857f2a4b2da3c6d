"""What can be asked of a fitted model, one module each. schemas/analyses.py declares them."""
