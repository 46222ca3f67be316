"""The `characters` family: a linear model on words and on the runs of characters within them."""
