"""The gridding and the sampler of Dia et al., kept as the baseline."""
