"""Results as rows, and what follows from a track's rows: its motion and its summary."""
