"""Turns inputs into sparse features, with statistics learned from the given training rows alone."""
