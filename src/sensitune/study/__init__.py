"""Plans a study, makes its fits, and summarises their stored predictions."""
