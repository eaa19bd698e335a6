"""Spectral lines: where they lie, and what each channel of one measures."""
