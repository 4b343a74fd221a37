"""Exercises 11.15 to 11.17: Hamiltonian dynamics, the leapfrog step and the acceptance rule."""

from collections.abc import Callable

import sympy as sp
from sympy import Derivative, Integral, Matrix, Min, Product, Sum, exp, oo

from verify.suite.claims.claim import Steps, claim, equal, normal

t, z, rest, step_size, before, after = sp.symbols("t z_i rest epsilon H H'", real=True)
i, D = sp.symbols("i D", integer=True, positive=True)
j = sp.Symbol("j", integer=True)
r = sp.IndexedBase("r", real=True)
E = sp.Function("E", real=True)
POSITION, MOMENTUM = Matrix(sp.symbols("z1 z2", real=True)), Matrix(sp.symbols("r1 r2", real=True))

# sympy differentiates a function of a whole vector to 0, so the other coordinates are one symbol.
KINETIC = Sum(r[j] ** 2, (j, 1, D)) / 2
HAMILTONIAN = E(z, rest) + KINETIC
ACCEPTANCE = Min(1, exp(before - after))


def leapfrog(position: Matrix, momentum: Matrix, force: Callable[[Matrix], Matrix]) -> tuple[Matrix, Matrix]:
    """(11.64) to (11.66), where the force is minus the gradient of E."""
    halfway = momentum + step_size / 2 * force(position)
    end = position + step_size * halfway
    return end, halfway + step_size / 2 * force(end)


@claim("11.15 Hamilton's equations", "hamiltonian")
def hamilton() -> Steps:
    """Hamilton's equations give dz/dt = r and dr/dt = -dE/dz in any dimension, and they conserve H."""
    by_momentum, by_position = Derivative(HAMILTONIAN, r[i]), Derivative(HAMILTONIAN, z)
    velocity, force = r[i], -Derivative(E(z, rest), z)
    return {
        "Velocity": equal(by_momentum, velocity, i <= D),
        "Force": equal(-by_position, force),
        "Each coordinate's part of dH/dt": equal(by_position * velocity, -by_momentum * force, i <= D),
    }


@claim(
    "11.16 Gaussian momentum",
    "hamiltonian",
    assumes="an integral over D momenta is the product of D integrals",
)
def momentum() -> Steps:
    """Given z, the momenta are independent standard normals, in any dimension."""
    marginal = exp(-E(z, rest)) * Integral(exp(-(t**2) / 2), (t, -oo, oo)) ** D
    return {"Conditional": equal(exp(-HAMILTONIAN) / marginal, Product(normal(r[j]), (j, 1, D)))}


@claim(
    "11.17 Leapfrog",
    "hamiltonian",
    needs="two dimensions here, with any smooth force; the notes take both as given",
)
def leapfrog_step() -> Steps:
    """A leapfrog step is undone by the same step with the momentum negated, and it preserves volume."""

    def force(position: Matrix) -> Matrix:
        return Matrix([sp.Function(name, real=True)(*position) for name in ("F1", "F2")])

    position, momentum = leapfrog(POSITION, MOMENTUM, force)
    jacobian = position.col_join(momentum).jacobian([*POSITION, *MOMENTUM])
    return {
        "Reversibility": equal(
            Matrix.vstack(*leapfrog(position, -momentum, force)), POSITION.col_join(-MOMENTUM)
        ),
        "Jacobian": equal(sp.Determinant(jacobian), 1),
    }


@claim(
    "11.17 Detailed balance of HMC",
    "hamiltonian",
    assumes="a region and its image exchange all their flow, which follows from leapfrog's two properties",
)
def balance() -> Steps:
    """The flow exp(-H) min(1, exp(H - H')) is the same in both directions."""
    flow = exp(-before) * ACCEPTANCE
    return {
        "Flow": equal(flow, Min(exp(-before), exp(-after))),
        "Detailed balance": equal(flow, flow.subs({before: after, after: before}, simultaneous=True)),
    }
