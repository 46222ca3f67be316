"""Drop-ins for scikit-learn's searches."""

from sensitune.sklearn_search.drop_ins import GridSearchCV, RandomizedSearchCV

__all__ = ["GridSearchCV", "RandomizedSearchCV"]
