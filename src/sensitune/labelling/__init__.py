"""Chooses the documents to label next, and finds the labels to check."""
