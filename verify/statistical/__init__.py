"""The statistical checks, all on one driver loop."""
