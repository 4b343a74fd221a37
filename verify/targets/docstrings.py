"""What the `help()` of targets, strategies and adapters shares."""

from functools import partial

from verify.core import docstrings

_ARGUMENTS = {
    "a": "The first shape parameter of the beta law.",
    "b": "Its second shape parameter.",
    "bend": "The curvature of the ridge.",
    "concentration": "The Dirichlet law's alpha. Larger values give more even shares.",
    "correlation": "The correlation of neighbouring coordinates, above -1 and below 1.",
    "df": "Degrees of freedom. Fewer give heavier tails.",
    "dimension": "The number of coordinates, up to 1,000.",
    "dtype": "The type of real-valued draws: 'float64' or 'float32'.",
    "high": "The upper bound.",
    "location": "The shift of each coordinate.",
    "low": "The lower bound.",
    "observations": "How many observations a data set has.",
    "rng": "The numpy Generator that the check gave to the sampler.",
    "scale": "The scale of each coordinate.",
    "settings": "Passed on to the library.",
    "shape": "The shape parameter of each coordinate.",
    "spread": "The standard deviation of the funnel's first coordinate.",
    "target": "Any law with a log density.",
    "walkers": "The size of an ensemble, by default 4 (d + 1) in d dimensions.",
}
_FAMILY = """A parameter of each coordinate is a number, or a tuple that they take in turn.

>>> import numpy as np, verify
>>> target = verify.targets.{name}(dimension=2, {arguments})
>>> target.log_density(target.sample(np.random.default_rng(0), 5)).shape
(5,)"""
_STRATEGY = """A numeric argument is a number, or a range (least, greatest).

>>> import numpy as np, verify
>>> @verify.for_all(target=verify.targets.{name}({arguments}))
... def test_draws_are_in_the_support(target):
...     assert np.isfinite(target.log_density(target.sample(np.random.default_rng(0), 5))).all()
>>> test_draws_are_in_the_support()"""
_NUMBERS = """>>> import math, verify
>>> @verify.for_all(value=verify.targets.parameters.{name}({arguments}))
... def test_is_finite(value):
...     assert math.isfinite(value)
>>> test_is_finite()"""
_ADAPTER = """>>> import {name}, verify
>>> target = verify.targets.Gaussian(dimension=2)
>>> verify.invariance(verify.adapters.{name}({arguments}), target).passed
True"""
documented = partial(docstrings.documented, **_ARGUMENTS)
documented_family = partial(documented, _FAMILY)
documented_strategy = partial(documented, _STRATEGY)
documented_adapter = partial(documented, _ADAPTER)
documented_numbers = partial(documented, _NUMBERS)
