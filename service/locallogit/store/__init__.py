"""The database, and the memory cache in front of it."""
