"""Self-calibration: learn the gains, and marginalise those that the sky can mimic."""
