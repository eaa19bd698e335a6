"""Likelihoods and samplers. Nothing here knows a file format."""
