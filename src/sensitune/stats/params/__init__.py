"""Works out from a search's scores which params matter, and what to try next."""
