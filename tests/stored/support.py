import numpy as np

import verify


def outcome(*arguments, seed=1, **options):
    try:
        return verify.distribution(*arguments, seed=seed, **options)
    except (verify.Failure, verify.Undecided) as raised:
        return raised.result


def printed(path, x, form, **options):
    np.savetxt(path, x, fmt=form, **options)
    return path
