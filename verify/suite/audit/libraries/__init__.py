"""Every distribution class of torch, NumPyro and PyMC against its own density, at ordinary parameters."""
