"""Sweeps the samplers of numpy and scipy over extreme parameters: python -m verify.suite.audit"""
