"""From a table and a formula to arrays."""
