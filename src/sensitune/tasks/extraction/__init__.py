"""Field extraction: scoring spans, params by field, calibrated confidences and field reports."""
