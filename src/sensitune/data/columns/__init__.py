"""Infers each column's type and role, and parses its cells."""
