import pytest
import sympy as sp

import verify
from verify.compat import sympy_names


def test_a_renamed_method_costs_only_its_feature(monkeypatch):
    a, b = sp.MatrixSymbol("a", 2, 2), sp.MatrixSymbol("b", 2, 2)
    assert sympy_names.in_standard_order(sp.Trace(b * a)) == sp.Trace(a * b)
    monkeypatch.delattr(sp.Trace, "_normalize")
    with pytest.raises(verify.UsageError, match=r"sympy \S+ has changed .*_normalize.*traces.*older sympy"):
        sympy_names.in_standard_order(sp.Trace(b * a))
    assert sympy_names.bits_of(sp.Float(0.1)) == 53
