"""Following heads through time."""
