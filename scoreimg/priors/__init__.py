"""Priors over images: the protocol, the networks, their training and their files."""
