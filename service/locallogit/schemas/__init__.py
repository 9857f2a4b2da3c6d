"""Wire shapes, shared by the API and the client. Nothing here imports numerics."""
