"""What scipy.stats has no public name for.

Its classes are reached through public ones, so a rename costs nothing. Its private attributes are read only
when they are needed, so a change costs one feature. `_cdf`, `_ppf`, `_stats` and `_rvs` are not here: scipy
documents them for subclasses.
"""

from typing import Any

from scipy import stats

from verify.compat.private import changed, private


def _shared_bases(first: type, second: type) -> tuple[type, ...]:
    return tuple(base for base in first.__mro__ if base in second.__mro__ and _is_in_scipy(base))


def _is_in_scipy(kind: type) -> bool:
    return kind.__module__.startswith("scipy.")


# Each is a tuple for `isinstance`. Any, because mypy would narrow a law to `object`.
FROZEN: Any = (stats.distributions.rv_frozen,)
TABLE: Any = (type(stats.rv_discrete(values=([0], [1]))),)
RANDOM_VARIABLE: Any = _shared_bases(stats.Normal, stats.Mixture)
DISCRETE_VARIABLE: Any = tuple(base for base in stats.Binomial.__mro__ if base not in stats.Normal.__mro__)
MULTIVARIATE: Any = _shared_bases(type(stats.dirichlet), type(stats.multinomial))
MULTIVARIATE_FROZEN: Any = _shared_bases(type(stats.dirichlet([1, 1])), type(stats.multinomial(1, [1])))


def is_scipys_own(law: object) -> bool:
    """Whether scipy wrote the law's formulas, and not the user."""
    # make_distribution defines a class in its body, which keeps the methods of what it wraps.
    if _is_in_scipy(type(law)) and "<locals>" in type(law).__qualname__:
        name = "_pmf_formula" if isinstance(law, DISCRETE_VARIABLE) else "_pdf_formula"
        wrapped = getattr(private("scipy", law, name, "laws from make_distribution"), "__self__", law)
        return wrapped is not law and is_scipys_own(wrapped)
    return _is_in_scipy(type(law))


def multivariate_name(law: object) -> str:
    """The name in scipy.stats of a frozen multivariate law."""
    name = type(law).__name__.removesuffix("_frozen")
    if _is_in_scipy(type(law)) and not hasattr(stats, name):
        raise changed("scipy", f"the name of its private class {type(law).__name__}", "this multivariate law")
    return name


def packed_parameters(law: object) -> Any:
    """The parameters of a multivariate law that has no attribute for each. They serve only its label."""
    return getattr(law, "_shapes", None) or getattr(law, "_params", None)


def shape_domains(family: object) -> list[tuple[float, float, bool]]:
    """The ends of each shape parameter's domain, and whether it is an integer."""
    shapes = private("scipy", family, "_shape_info", "the audit of this law")()
    return [(*shape.endpoints, shape.integrality) for shape in shapes]


def reduce_law(value: Any) -> Any:
    """A pickler's `reducer_override`, for the laws that scipy's own pickling turns into other laws."""
    if type(value) is stats.Normal:  # it would become the standard normal
        return object.__new__, (stats.Normal,), vars(value)
    if isinstance(value, FROZEN) and type(value.dist) is type(stats.poisson_binom):  # and this several laws
        return _poisson_binom, (value.args, value.kwds)
    return NotImplemented


def _poisson_binom(args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return stats.poisson_binom(*args, **keywords)
