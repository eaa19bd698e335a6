"""Measurements made on posterior samples."""
