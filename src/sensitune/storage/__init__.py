"""Run folders on disk: the manifest, the fit cache and model files."""
