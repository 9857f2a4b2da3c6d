"""The choice of window: by default in search.py, and among given windows in k_fold.py."""
