"""Finds where a plane is from the height of the ground below it, with a particle filter.

The particles are variables, so `update` runs in a compiled loop over a whole flight, and also ships
as a library that particle_filter.c calls once for each reading.

Usage: python particle_filter.py [libfilter.so]
"""

import sys

import graphjit as gj

PARTICLES, STEPS = 4096, 300
SPEED, DRIFT, NOISE = 1.0, 0.2, 0.3

rng = gj.random.Generator(0)
# At first the plane may be anywhere.
positions = gj.Variable(rng.uniform(PARTICLES, high=100))
weights = gj.Variable(gj.full(PARTICLES, 1 / PARTICLES))


def ground(x: gj.Tensor) -> gj.Tensor:
    return 2 * gj.sin(0.31 * x) + gj.sin(0.73 * x) + gj.sin(0.057 * x)


def move(x: gj.Tensor) -> gj.Tensor:
    return x + rng.normal(x.shape, mean=SPEED, stddev=DRIFT)


@gj.jit
def update(height: gj.Tensor) -> tuple[gj.Tensor, gj.Tensor]:
    """The mean position, and an interval that holds the true one nine times in ten."""
    x = move(positions.value)
    w = gj.nn.softmax(gj.log(weights) - 0.5 * gj.square((height - ground(x)) / NOISE))
    mean = gj.average(x, weights=w)
    interval = gj.quantile(rng.choice(x, 200, p=w), [0.05, 0.95])
    # Resampling adds noise, so it waits until the weight lies on few particles.
    if 1 / gj.sum(w * w) < PARTICLES / 2:
        x, w = rng.choice(x, PARTICLES, p=w), gj.full_like(w, 1 / PARTICLES)
    positions.assign(x)
    weights.assign(w)
    return mean, interval


@gj.jit
def fly(x: gj.Tensor) -> tuple[gj.Tensor, gj.Tensor]:
    """The median error, and the share of the steps in which the interval was right."""
    errors, hits = [], []
    for _ in gj.range(STEPS):
        x = move(x)
        mean, (low, high) = update(ground(x) + rng.normal(stddev=NOISE))
        errors.append(abs(mean - x))
        hits.append(low <= x <= high)
    return gj.median(gj.stack(errors)), gj.mean(gj.stack(hits))


if len(sys.argv) > 1:
    gj.compile_library(sys.argv[1], {"update": update.trace(gj.Spec(()))})
error, coverage = fly(gj.asarray(42.0))
print(f"median error {error:.4f}, {100 * coverage:.1f}% within the interval")
assert error < 0.35
assert 0.7 < coverage < 0.99
