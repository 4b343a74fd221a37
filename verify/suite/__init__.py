"""The bundled gate: the claims of PRML chapter 11 and the reference samplers."""
