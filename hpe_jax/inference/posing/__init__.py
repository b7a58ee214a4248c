"""Finding heads, and reading their poses."""
