"""Long work: each operation, defined once, and the queue that runs it in the background."""
