"""All that `tolerance` needs: a surface through exact fits, which answers only where it has been checked."""
