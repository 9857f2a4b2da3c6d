"""The report: one HTML file about a model, for a reviewer. It holds no row of any dataset."""
