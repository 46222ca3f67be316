"""Extracts fields from documents, with the built-in span model or with a user's extractor."""
