"""The `linear` family: a linear model on words, numbers and categories."""
