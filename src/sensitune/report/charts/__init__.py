"""Draws the report's charts, one module per subject."""
