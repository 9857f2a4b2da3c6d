"""What every model can do, the list of kinds, and a folder for each kind."""
