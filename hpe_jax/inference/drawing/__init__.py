"""Poses drawn on pictures, and plotted against time."""
