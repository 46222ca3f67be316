"""The `boosting` family: LightGBM's boosted trees on numbers, categories and a linear score of texts."""
