"""Trains a small transformer on two sentences, and has it complete their first words.

Training is one compiled loop. So is sampling, which keeps the keys and values of earlier positions
in a cache that is updated in place, and ends when it has drawn a full stop.
"""

from typing import NamedTuple

import graphjit as gj

SENTENCES = ["loops stay in the graph.", "gradients pass through every trip."]
TEXT = " ".join(SENTENCES) + " "
ALPHABET = sorted(set(TEXT))
CONTEXT, WIDTH, HEADS = 36, 32, 2
STEPS, BATCH_SIZE, TOP_K = 150, 8, 3


def encode(text: str) -> gj.Tensor:
    return gj.asarray([ALPHABET.index(letter) for letter in text])


class Cache(NamedTuple):
    """Both are `[head, position, feature]`."""

    keys: gj.Tensor
    values: gj.Tensor


class Block(gj.nn.Module):
    def __init__(self, rng: gj.random.Generator) -> None:
        self.norm = gj.nn.LayerNorm(WIDTH)
        self.project = gj.nn.Linear(WIDTH, 3 * WIDTH, rng)
        self.merge = gj.nn.Linear(WIDTH, WIDTH, rng)
        self.mlp = gj.nn.Sequential(
            gj.nn.LayerNorm(WIDTH),
            gj.nn.Linear(WIDTH, 2 * WIDTH, rng),
            gj.nn.gelu,
            gj.nn.Linear(2 * WIDTH, WIDTH, rng),
        )

    def heads(self, x: gj.Tensor) -> tuple[gj.Tensor, ...]:
        """The queries, keys and values of `x`, each `[head, position, feature]`."""
        parts = self.project(self.norm(x)).reshape(-1, 3, HEADS, WIDTH // HEADS)
        return gj.unstack(gj.transpose(parts, (1, 2, 0, 3)))

    def finish(self, x: gj.Tensor, attended: gj.Tensor) -> gj.Tensor:
        x += self.merge(gj.swapaxes(attended, 0, 1).reshape(x.shape))
        return gj.add(x, self.mlp(x))

    def forward(self, x: gj.Tensor) -> gj.Tensor:
        return self.finish(x, gj.nn.attention(*self.heads(x), causal=True))

    def step(self, x: gj.Tensor, t: gj.Tensor, cache: Cache) -> tuple[gj.Tensor, Cache]:
        """The same for position `t` alone."""
        query, key, value = self.heads(x)
        cache = Cache(cache.keys.at[:, t].set(key[:, 0]), cache.values.at[:, t].set(value[:, 0]))
        return self.finish(x, gj.nn.attention(query, *cache, mask=gj.arange(CONTEXT) <= t)), cache


class Transformer(gj.nn.Module):
    def __init__(self, rng: gj.random.Generator) -> None:
        self.letters = gj.nn.Embedding(len(ALPHABET), WIDTH, rng)
        self.places = gj.nn.Embedding(CONTEXT, WIDTH, rng)
        self.blocks = [Block(rng) for _ in range(2)]
        self.head = gj.nn.Linear(WIDTH, len(ALPHABET), rng)


rng = gj.random.Generator(0)
model = Transformer(rng)
optimizer = gj.optim.AdamW(model, gj.optim.cosine_decay(0.01, STEPS))


def loss(model: Transformer, windows: gj.Tensor) -> gj.Tensor:
    def of_one(window: gj.Tensor) -> gj.Tensor:
        x = model.letters(window[:-1]) + model.places.weight
        for block in model.blocks:
            x = block(x)
        return gj.nn.cross_entropy(model.head(x), window[1:])

    return gj.mean(gj.vmap(of_one)(windows))


@gj.jit
def train(text: gj.Tensor) -> None:
    windows = gj.sliding_windows(text, 0, CONTEXT + 1)
    for step in gj.range(1, STEPS + 1):
        value, gradients = gj.value_and_grad(loss)(model, rng.choice(windows, BATCH_SIZE))
        optimizer.step(gj.optim.clip_by_global_norm(gradients, 1.0))
        if step % 50 == 0:
            print(f"step {step}: loss {value:.4f}")


@gj.jit(input_specs=[gj.Spec(("length",), gj.int64)])
def complete(prompt: gj.Tensor, temperature: float) -> gj.Tensor:
    empty = gj.zeros((HEADS, CONTEXT, WIDTH // HEADS))
    caches = [Cache(empty, empty) for _ in model.blocks]
    letters = [prompt[0]]
    while len(letters) < CONTEXT and letters[-1] != ALPHABET.index("."):
        t = gj.asarray(len(letters) - 1)
        x = model.letters(letters[-1]) + model.places(t)
        for i, block in enumerate(model.blocks):
            x, caches[i] = block.step(x, t, caches[i])
        if t + 1 < len(prompt):
            letters.append(prompt[t + 1])
        else:
            logits, candidates = gj.top_k(model.head(x), TOP_K)
            letters.append(candidates[rng.categorical(logits / temperature)])
    return gj.stack(letters)


train(encode(TEXT * 2))
for sentence in SENTENCES:
    completed = "".join(ALPHABET[i] for i in complete(encode(sentence.split()[0]), 0.5))
    print(completed)
    assert completed == sentence
