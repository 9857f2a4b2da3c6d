"""A model as one JSON file, which docs/model-files.md describes."""
