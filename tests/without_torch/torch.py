"""Hides PyTorch from the commands that tests start: tensorboardX would spend seconds on it."""

raise ImportError("hidden by the tests")
