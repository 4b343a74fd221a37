"""Samplers on trees, partitions and arrays of varying length, each with a dial for a planted fault."""

import math
from collections import Counter

import numpy as np

LEAVES = 12


def subtrees(tree):
    yield tree
    if isinstance(tree, frozenset):
        for child in tree:
            yield from subtrees(child)


def leaves(tree):
    return sorted(each for each in subtrees(tree) if not isinstance(each, frozenset))


def replaced(tree, old, new):
    if tree == old:
        return new
    return frozenset(replaced(child, old, new) for child in tree) if isinstance(tree, frozenset) else tree


def grafted(rng, tree, leaf, at_leaves_only=False):
    places = leaves(tree) if at_leaves_only else list(subtrees(tree))
    place = places[rng.integers(len(places))]
    return replaced(tree, place, frozenset([place, leaf]))


def uniform_tree(rng, at_leaves_only=False):
    """Rooted and binary. Grafting onto leaves alone gives Yule's law, whose trees are more balanced."""
    tree = 0
    for leaf in range(1, LEAVES):
        tree = grafted(rng, tree, leaf, at_leaves_only)
    return tree


def regraft(rng, tree, at_leaves_only=False):
    leaf = int(rng.integers(LEAVES))
    parent = next(each for each in subtrees(tree) if isinstance(each, frozenset) and leaf in each)
    (sibling,) = parent - {leaf}
    return grafted(rng, replaced(tree, parent, sibling), leaf, at_leaves_only)


ITEMS, CONCENTRATION = 6, 1.5


def seat(rng, blocks, item, extra):
    weights = np.array([*(len(block) + extra for block in blocks), CONCENTRATION])
    table = rng.choice(len(weights), p=weights / weights.sum())
    return [block | {item} if index == table else block for index, block in enumerate([*blocks, frozenset()])]


def as_partition(blocks):
    return frozenset(block for block in blocks if block)


def restaurant(rng, extra=0):
    """Ewens's law, on sets of sets."""
    partition = frozenset()
    for item in range(ITEMS):
        partition = as_partition(seat(rng, sorted(partition, key=min), item, extra))
    return partition


def reseat(rng, partition, extra=0):
    item = int(rng.integers(ITEMS))
    rest = as_partition(block - {item} for block in partition)
    return as_partition(seat(rng, sorted(rest, key=min), item, extra))


def ewens_log_density(partition):
    return sum(math.log(CONCENTRATION) + math.lgamma(len(block)) for block in partition)


def restaurant_labels(rng):
    blocks = sorted(restaurant(rng), key=min)
    return np.array([next(k for k, block in enumerate(blocks) if item in block) for item in range(ITEMS)])


def relabel(rng, labels, extra=0):
    """A new cluster takes the next free number, so the labels drift while the partition keeps its law."""
    item = rng.integers(ITEMS)
    counts = Counter(np.delete(labels, item).tolist())
    weights = np.array([*(count + extra for count in counts.values()), CONCENTRATION])
    labels[item] = rng.choice([*counts, labels.max() + 1], p=weights / weights.sum())
    return labels


def together(labels):
    return (labels[:, None] == labels)[np.triu_indices(ITEMS, 1)]


MEAN_COUNT = 2.0


def points(rng):
    return rng.normal(size=rng.poisson(MEAN_COUNT))


def counts_near_zero(rng, x):
    return rng.poisson(1 + np.exp(-x * x).sum(), 4)


def log_likelihood(x, counts):
    rate = 1 + np.exp(-x * x).sum()
    return counts.sum() * math.log(rate) - len(counts) * rate


def birth_or_death(rng, x, counts=None, miscount=0):
    """A birth goes at the end, so only the set of points keeps its law, and not their order."""
    if rng.random() < 0.5:
        y, ratio = np.append(x, rng.normal()), MEAN_COUNT / (len(x) + 1 + miscount)
    elif len(x):
        y, ratio = np.delete(x, rng.integers(len(x))), (len(x) + miscount) / MEAN_COUNT
    else:
        return x
    if counts is not None:
        ratio *= math.exp(log_likelihood(y, counts) - log_likelihood(x, counts))
    return y if rng.random() < ratio else x
