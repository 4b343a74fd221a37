"""One awkward member of every family."""

from verify import targets as t

PLACED = {"dimension": 3, "location": (1, -2), "scale": (0.5, 2, 3), "correlation": -0.6}
SMOOTH = [
    t.Gaussian(**PLACED),
    t.Logistic(**PLACED, skew=2.5),
    t.Laplace(**PLACED),
    t.StudentT(**PLACED, df=2.5),
    t.Mixture(**PLACED, centres=(-3, 0, 2), widths=(1, 0.5, 2), weights=(1, 2, 5)),
    t.Banana(**PLACED, bend=1.5),
    t.Banana(**PLACED, bend=0.7, straightening=0.8),
    t.Funnel(**PLACED, spread=1.5),
    t.Gamma(dimension=3, shape=(0.7, 1, 4), scale=(2, 0.5)),
    t.LogNormal(dimension=3, shape=(0.4, 1.2), scale=(2, 0.5, 3)),
    t.Beta(dimension=3, a=(1, 2.5), b=(3, 2, 1), low=-1, high=3),
    t.TruncatedGaussian(dimension=3, location=(0, 2.5), scale=(1, 2, 0.5), low=-1, high=3),
]
DIRICHLET = t.Dirichlet(dimension=3, concentration=(0.8, 1, 4))
POTTS = t.Categorical(dimension=3, weights=(1, 2, 5), coupling=0.7)
ALL = [*SMOOTH, DIRICHLET, POTTS]
MODELS = [
    t.GaussianModel(**PLACED, noise=1.5, observations=4),
    t.PoissonModel(dimension=3, shape=(2, 5), scale=(0.5, 2), observations=4),
    t.BernoulliModel(dimension=3, a=(2, 5), b=3, observations=4),
]


def name(target):
    return type(target).__name__
