"""Do a target's sampler, log density and gradient describe one law?"""
