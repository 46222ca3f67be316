"""Users' scikit-learn estimators and pipelines, as a family."""
