"""Recalibrated models: another model, with its log-odds moved to suit a new population."""
