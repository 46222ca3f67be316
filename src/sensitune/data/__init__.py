"""Reads files and arrays as a `Corpus`, and checks it."""
