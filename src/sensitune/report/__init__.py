"""Presents a summary as terminal text, figures, tables and HTML."""
