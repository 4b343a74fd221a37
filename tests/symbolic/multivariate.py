"""True changes of several variables, in the ways that people write them. The tests spoil each in turn."""

import sympy as sp
from sympy import (
    Abs,
    And,
    Max,
    Min,
    Piecewise,
    Rational,
    acos,
    atan2,
    cos,
    exp,
    gamma,
    log,
    oo,
    pi,
    sin,
    sqrt,
)

u, v, w, x, y, z, r, phi, theta, mu, rho = sp.symbols("u v w x y z r phi theta mu rho", real=True)
a, b, c, d, n, s = sp.symbols("a b c d n s", positive=True)
half = Rational(1, 2)


def line(*variables):
    return [(variable, -oo, oo) for variable in variables]


def positive(*variables):
    return [(variable, 0, oo) for variable in variables]


def unit(*variables):
    return [(variable, 0, 1) for variable in variables]


def normal(*values, scale=1):
    return sp.prod(exp(-(value**2) / (2 * scale**2)) / (scale * sqrt(2 * pi)) for value in values)


def gamma_density(value, shape, rate=1):
    return rate**shape * value ** (shape - 1) * exp(-rate * value) / gamma(shape)


def dirichlet(values, shapes):
    terms = zip([*values, 1 - sum(values)], shapes, strict=True)
    return gamma(sum(shapes)) * sp.prod(value ** (shape - 1) / gamma(shape) for value, shape in terms)


def beta(value, one, other):
    return value ** (one - 1) * (1 - value) ** (other - 1) / sp.beta(one, other)


def wishart(first, cross, second, freedom, scale=sp.ImmutableMatrix([[1, 0], [0, 1]])):  # noqa: B008
    matrix = sp.Matrix([[first, cross], [cross, second]])
    constant = 2**freedom * scale.det() ** (freedom * half) * sqrt(pi) * gamma(freedom * half)
    kernel = matrix.det() ** ((freedom - 3) * half) * exp(-(scale.inv() * matrix).trace() / 2)
    return kernel / (constant * gamma((freedom - 1) * half))


def chi(value, freedom):
    return value ** (freedom - 1) * exp(-(value**2) / 2) / (2 ** (freedom * half - 1) * gamma(freedom * half))


def sigmoid(value):
    return 1 / (1 + exp(-value))


def softmax(*values):
    return [exp(value) / (1 + sum(map(exp, values))) for value in values]


def ratios(*values):
    return [log(value / (1 - sum(values))) for value in values]


TRIANGLE, TETRAHEDRON = [x > 0, y > 0, x + y < 1], [x > 0, y > 0, z > 0, x + y + z < 1]
DISC, BALL = x**2 + y**2 < 1, x**2 + y**2 + z**2 < 1
CONE = [x > 0, x * z > y**2]
POLAR = [r * cos(theta), r * sin(theta)]
SPHERICAL = [r * sin(theta) * cos(phi), r * sin(theta) * sin(phi), r * cos(theta)]
length, distance = sqrt(x**2 + y**2), sqrt(x**2 + y**2 + z**2)
rayleigh, maxwell = (
    r * exp(-(r**2) / 2) / (2 * pi),
    r**2 * exp(-(r**2) / 2) * sin(theta) / (2 * pi) ** (3 * half),
)
stick = [sigmoid(u - log(2)), (1 - sigmoid(u - log(2))) * sigmoid(v)]
square = [u**2, u * v, v**2 + w**2]
FACTOR = [(u, 0, oo), (v, -oo, oo), (w, 0, oo)]
SCALE = sp.ImmutableMatrix([[2, 1], [1, 3]])

# transform, source, target, over, onto and, where needed, assuming
MAPS = {
    "stick-breaking": (
        [u, (1 - u) * v],
        beta(u, a, b + c) * beta(v, b, c),
        dirichlet([x, y], [a, b, c]),
        unit(u, v),
        TRIANGLE,
    ),
    "stick-breaking in three": (
        [u, (1 - u) * v, (1 - u) * (1 - v) * w],
        beta(u, a, b + c + d) * beta(v, b, c + d) * beta(w, c, d),
        dirichlet([x, y, z], [a, b, c, d]),
        unit(u, v, w),
        And(*TETRAHEDRON),
    ),
    "stick-breaking back": ([x, y / (1 - x)], 2, 2 * (1 - u), [(x, 0, 1), (y, 0, 1 - x)], unit(u, v)),
    "stan's simplex": (
        stick,
        dirichlet(stick, [a, b, c]) * stick[0] * stick[1] * (1 - sum(stick)),
        dirichlet([x, y], [a, b, c]),
        line(u, v),
        [*unit(x, y), x + y <= 1],
    ),
    "softmax": (
        softmax(u, v),
        normal(u - mu, v, scale=s),
        normal(ratios(x, y)[0] - mu, ratios(x, y)[1], scale=s) / (x * y * (1 - x - y)),
        line(u, v),
        TRIANGLE,
    ),
    "softmax in three": (
        softmax(u, v, w),
        6 * exp(u + v + w) / (1 + exp(u) + exp(v) + exp(w)) ** 4,
        6,
        line(u, v, w),
        TETRAHEDRON,
    ),
    "log ratios": (
        [log(x) - log(1 - x - y), log(y) - log(1 - x - y)],
        dirichlet([x, y], [a, b, c]),
        gamma(a + b + c)
        / (gamma(a) * gamma(b) * gamma(c))
        * exp(a * u + b * v)
        / (1 + exp(u) + exp(v)) ** (a + b + c),
        TRIANGLE,
        line(u, v),
    ),
    "normalised gammas": (
        [u / (u + v + w), v / (u + v + w), u + v + w],
        gamma_density(u, a) * gamma_density(v, b) * gamma_density(w, c),
        dirichlet([x, y], [a, b, c]) * gamma_density(z, a + b + c),
        positive(u, v, w),
        [*TRIANGLE, z > 0],
    ),
    "ordered": ([u, u + exp(v)], 2 * normal(u, u + exp(v)) * exp(v), 2 * normal(x, y), line(u, v), x < y),
    "ordered in three": (
        [u, u + exp(v), u + exp(v) + exp(w)],
        6 * normal(u, u + exp(v), u + exp(v) + exp(w)) * exp(v + w),
        6 * normal(x, y, z),
        line(u, v, w),
        [x < y, y < z],
    ),
    "ordered back": ([x, log(y - x)], normal(x, log(y - x)) / (y - x), normal(u, v), y > x, line(u, v)),
    "spacings": (
        [u / 3, u / 3 + v / 2, u / 3 + v / 2 + w],
        exp(-u - v - w),
        6 * exp(-x - y - z),
        positive(u, v, w),
        [x > 0, x < y, y < z],
    ),
    "ordered uniforms": ([sqrt(u) * v, sqrt(u)], 1, 2, unit(u, v), (x > 0) & (x < y) & (y < 1)),
    "sorting": ([Min(u, v), Max(u, v)], normal(u, v), 2 * normal(x, y), line(u, v), x < y),
    "polar": (POLAR, rayleigh, normal(x, y), [(r, 0, oo), (theta, 0, 2 * pi)], line(x, y)),
    "to polar": ([length, atan2(y, x)], normal(x, y), rayleigh, line(x, y), [(r, 0, oo), (theta, -pi, pi)]),
    "to polar, modulo a turn": (
        [atan2(y, x) % (2 * pi), length],
        1 / pi,
        r / pi,
        DISC,
        [(theta, 0, 2 * pi), (r, 0, 1)],
    ),
    "to polar, by cases": (
        [length, Piecewise((atan2(y, x), y >= 0), (atan2(y, x) + 2 * pi, True))],
        normal(x, y),
        rayleigh,
        line(x, y),
        [(r, 0, oo), (theta, 0, 2 * pi)],
    ),
    "half plane": (
        [x**2 + y**2, sp.atan(y / x)],
        2 * normal(x, y),
        exp(-r / 2) / (2 * pi),
        [(x, 0, oo), (y, -oo, oo)],
        [(r, 0, oo), (theta, -pi / 2, pi / 2)],
    ),
    "disc": (
        [s * sqrt(u) * cos(2 * pi * v), s * sqrt(u) * sin(2 * pi * v)],
        1,
        1 / (pi * s**2),
        unit(u, v),
        x**2 + y**2 <= s**2,
    ),
    "disc between roots": (
        POLAR,
        r / pi,
        1 / pi,
        [(theta, -pi, pi), (r, 0, 1)],
        [(x, -1, 1), (y, -sqrt(1 - x**2), sqrt(1 - x**2))],
    ),
    "quarter disc": (POLAR, 4 * r / pi, 4 / pi, [(r, 0, 1), (theta, 0, pi / 2)], [x > 0, y > 0, length < 1]),
    "marsaglia": (
        [t * sqrt(-2 * log(x**2 + y**2) / (x**2 + y**2)) for t in (x, y)],
        1 / pi,
        normal(u, v),
        DISC,
        line(u, v),
    ),
    "sphere": (
        [acos(1 - 2 * u), 2 * pi * v],
        1,
        sin(theta) / (4 * pi),
        unit(u, v),
        [(theta, 0, pi), (phi, 0, 2 * pi)],
    ),
    "sphere back": (
        [cos(theta), phi],
        sin(theta) / (4 * pi),
        1 / (4 * pi),
        [(theta, 0, pi), (phi, 0, 2 * pi)],
        [(z, -1, 1), (phi, 0, 2 * pi)],
    ),
    "spherical": (
        SPHERICAL,
        maxwell,
        normal(x, y, z),
        [(r, 0, oo), (theta, 0, pi), (phi, 0, 2 * pi)],
        line(x, y, z),
    ),
    "to spherical": (
        [distance, acos(z / distance), atan2(y, x)],
        normal(x, y, z),
        maxwell,
        line(x, y, z),
        [(r, 0, oo), (theta, 0, pi), (phi, -pi, pi)],
    ),
    "ball": (
        SPHERICAL,
        3 * r**2 * sin(theta) / (4 * pi),
        3 / (4 * pi),
        [(phi, -pi, pi), (theta, 0, pi), (r, 0, 1)],
        BALL,
    ),
    "bartlett": (square, chi(u, n) * normal(v) * chi(w, n - 1), wishart(x, y, z, n), FACTOR, CONE, n >= 2),
    "cholesky": (
        [sqrt(x), y / sqrt(x), sqrt(z - y**2 / x)],
        wishart(x, y, z, 5, SCALE),
        wishart(*square, 5, SCALE) * 4 * u**2 * w,
        CONE,
        FACTOR,
    ),
    "correlated normals": (
        [a * u, b * (rho * u + sqrt(1 - rho**2) * v)],
        normal(u, v),
        exp(-(x**2 / a**2 - 2 * rho * x * y / (a * b) + y**2 / b**2) / (2 * (1 - rho**2)))
        / (2 * pi * a * b * sqrt(1 - rho**2)),
        line(u, v),
        line(x, y),
        Abs(rho) < 1,
    ),
    "split a mean": (
        [mu - u, mu + u],
        normal(mu) * exp(-u),
        normal((x + y) / 2) * exp((x - y) / 2) / 2,
        [(mu, -oo, oo), (u, 0, oo)],
        x < y,
    ),
    "split a weight": (
        [w * u, w * (1 - u)],
        2 * w * beta(u, 2, 2),
        12 * x * y / (x + y) ** 2,
        unit(w, u),
        TRIANGLE,
    ),
    "split a rate": (
        [w * exp(u), w * exp(-u)],
        gamma_density(w, a, b) * normal(u),
        gamma_density(sqrt(x * y), a, b) * normal(log(x / y) / 2) / (2 * sqrt(x * y)),
        [(w, 0, oo), (u, -oo, oo)],
        positive(x, y),
    ),
    "merge": ([(x + y) / 2, (x - y) / 2], 1, 2, unit(x, y), Abs(u - half) + Abs(v) < half),
    "turned polar": (
        [r * cos(theta + 1), r * sin(theta + 1)],
        rayleigh,
        normal(x, y),
        [(r, 0, oo), (theta, 0, 2 * pi)],
        line(x, y),
    ),
    "from between roots": (
        [length, atan2(y, x)],
        1 / pi,
        r / pi,
        [(x, -1, 1), (y, -sqrt(1 - x**2), sqrt(1 - x**2))],
        [(r, 0, 1), (theta, -pi, pi)],
    ),
    "cosine-weighted hemisphere": (
        [acos(sqrt(u)), 2 * pi * v],
        1,
        sin(theta) * cos(theta) / pi,
        unit(u, v),
        [(theta, 0, pi / 2), (phi, 0, 2 * pi)],
    ),
    "scale of an assumed sign": (
        (a - 1) * u**2,
        normal(u),
        exp(-y / (2 * (a - 1))) / sqrt(2 * pi * y * (a - 1)),
        line(u),
        positive(y),
        a > 1,
    ),
    "no closed inverse": ([(u + u**5) / 2, v], (1 + 5 * u**4) / 2, 1, unit(u, v), unit(x, y)),
    "region in the density": (
        [u, (1 - u) * v],
        2 * (1 - u),
        Piecewise((2, And(*TRIANGLE)), (0, True)),
        unit(u, v),
        line(x, y),
    ),
}

TO_POLAR = [(r, 0, oo), (theta, -pi, pi)]
# The word that the failure must contain, and a claim that differs from a true one in one detail.
MISTAKES = {
    "uniform sticks": ("Jacobian", [u, (1 - u) * v], 1, 2, unit(u, v), TRIANGLE),
    "shapes swapped": (
        "Jacobian",
        [u, (1 - u) * v],
        beta(u, a, b + c) * beta(v, c, b),
        *MAPS["stick-breaking"][2:],
    ),
    "square for simplex": ("Support", *MAPS["softmax"][:4], unit(x, y)),
    "simplex a little small": ("Support", *MAPS["softmax in three"][:4], [*TETRAHEDRON, x + y + z < 0.999]),
    "descending": ("Support", *MAPS["ordered"][:4], y < x),
    "partly ordered": ("Support", *MAPS["ordered in three"][:4], [x < y, x < z]),
    "no factorial": (
        "Total mass",
        [u, u + exp(v)],
        normal(u, u + exp(v)) * exp(v),
        normal(x, y),
        line(u, v),
        x < y,
    ),
    "range of atan2": ("Support", *MAPS["to polar"][:4], [(r, 0, oo), (theta, 0, 2 * pi)]),
    "atan for atan2": ("Support", [length, sp.atan(y / x)], normal(x, y), rayleigh, line(x, y), TO_POLAR),
    "hole at the origin": ("Support", *MAPS["to polar"][:4], [*TO_POLAR, r > Rational(1, 100)]),
    "two turns": ("Total mass", POLAR, rayleigh, normal(x, y), [(r, 0, oo), (theta, 0, 4 * pi)], line(x, y)),
    "endless turns": ("Total mass", POLAR, rayleigh, normal(x, y), positive(r, theta), line(x, y)),
    "ring": ("Support", POLAR, r / (3 * pi), 1 / (3 * pi), [(r, 1, 2), (theta, 0, 2 * pi)], x**2 + y**2 < 4),
    "other half": ("Support", POLAR, 2 * r / pi, 2 / pi, [(r, 0, 1), (theta, 0, pi)], [DISC, x > 0]),
    "latitude past the pole": (
        "negative",
        *MAPS["sphere back"][:3],
        [(theta, 0, 4), (phi, 0, 2 * pi)],
        MAPS["sphere back"][4],
    ),
    "octant for cone": ("Support", *MAPS["bartlett"][:4], [(x, 0, oo), (y, 0, oo), (z, 0, oo)], n > 1),
    "either sign": (
        "Total mass",
        square,
        2 * u**2 * w * wishart(*square, 3),
        wishart(x, y, z, 3) / 2,
        [(u, -oo, oo), *FACTOR[1:]],
        CONE,
    ),
    "split either way": ("Support", *MAPS["split a mean"][:4], line(x, y)),
    "no modulus": (
        "Jacobian",
        [mu * u + v, v],
        normal(u, v),
        normal((x - y) / mu, y) / mu,
        line(u, v),
        line(x, y),
    ),
}
