"""Minimises LIBLINEAR's objectives, and offers the solvers as scikit-learn estimators."""
