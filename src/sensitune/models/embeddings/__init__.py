"""The `embeddings` family: a linear model on words and on the vectors of a frozen pretrained encoder."""
