"""Movies from closure quantities: a correlated field fitted by MGVI (Arras et al.)."""
