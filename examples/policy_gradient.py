"""Learns to balance a pole on a cart by REINFORCE, with the simulator inside the graph.

The whole run is one compiled call: a loop that trains until the pole stays up, around the gradient
of a batch of episodes, each of which is a loop that ends when its own pole falls.
"""

import graphjit as gj

EPISODES, MAX_STEPS, MAX_ROUNDS, TARGET = 64, 200, 100, 190
GRAVITY, FORCE, TICK = 9.8, 10.0, 0.02
TOTAL_MASS, POLE_MASS, HALF_LENGTH = 1.1, 0.1, 0.5

rng = gj.random.Generator(0)
policy = gj.nn.Sequential(gj.nn.Linear(4, 32, rng), gj.tanh, gj.nn.Linear(32, 2, rng))
optimizer = gj.optim.Adam(policy, 0.02)


def advance(state: gj.Tensor, action: gj.Tensor) -> gj.Tensor:
    """`state` is the cart's position and speed, and the pole's angle and its rate."""
    _, speed, angle, rate = state
    sin, cos = gj.sin(angle), gj.cos(angle)
    share = POLE_MASS / TOTAL_MASS
    push = gj.where(action == 1, FORCE, -FORCE) / TOTAL_MASS
    push += share * HALF_LENGTH * rate * rate * sin
    turn = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4 / 3 - share * cos * cos))
    return state + TICK * gj.stack([speed, push - share * HALF_LENGTH * turn * cos, rate, turn])


def loss(policy: gj.nn.Module) -> tuple[gj.Tensor, gj.Tensor]:
    """A value whose gradient makes the longer episodes likelier, and their mean length."""

    def episode(state: gj.Tensor) -> tuple[gj.Tensor, gj.Tensor]:
        log_likelihood, steps = gj.asarray(0.0), gj.asarray(0)
        while steps < MAX_STEPS and abs(state[0]) < 2.4 and abs(state[2]) < 0.21:
            logits = policy(state)
            action = rng.categorical(logits)
            log_likelihood += gj.nn.log_softmax(logits)[action]
            state = advance(state, action)
            steps += 1
        return log_likelihood, steps

    log_likelihoods, lengths = gj.vmap(episode)(rng.uniform((EPISODES, 4), low=-0.05, high=0.05))
    advantages = (lengths - gj.mean(lengths)) / (gj.std(lengths) + 1)
    return -gj.mean(advantages * log_likelihoods), gj.mean(lengths)


@gj.jit
def train() -> gj.Tensor:
    rounds, length = 0, gj.asarray(0.0)
    while rounds < MAX_ROUNDS and length < TARGET:
        gradients, length = gj.grad(loss, has_aux=True)(policy)
        optimizer.step(gradients)
        rounds += 1
        print(f"round {rounds}: the pole stays up for {length:.1f} steps")
    return length


assert train() >= TARGET
