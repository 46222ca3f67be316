"""The model families: built-in ones and users' own, behind the interface in `family.py`."""
