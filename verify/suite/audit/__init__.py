"""Sweeps the samplers of numpy and scipy over extreme parameters: pytest --pyargs verify.suite.audit.sweep"""
