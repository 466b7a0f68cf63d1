// Trains a small transformer on two sentences, and has it complete their first words.
//
// Training is one compiled loop. So is sampling, which keeps the keys and values of earlier
// positions in a cache that is updated in place, and ends when it has drawn a full stop.

#include <graphjit/graphjit.h>

#include <iostream>

using gj::Tensor;
using gj::random::Generator;
namespace nn = gj::nn;

namespace {

const std::vector<std::string> kSentences{"loops stay in the graph.",
                                          "gradients pass through every trip."};
constexpr std::string_view kAlphabet = " .adeghilnoprstuvy";
constexpr int kLetters = kAlphabet.size();
constexpr int kContext = 36;
constexpr int kWidth = 32;
constexpr int kHeads = 2;
constexpr int kSteps = 150;
constexpr int kBatchSize = 8;
constexpr int kTopK = 3;

Tensor encode(const std::string &text) {
  std::vector<int64_t> letters;
  for (char letter : text)
    letters.push_back(static_cast<int64_t>(kAlphabet.find(letter)));
  return gj::asarray(letters);
}

/// Both are `[head, position, feature]`.
struct Cache {
  Tensor keys;
  Tensor values;
};

struct Block : nn::Module {
  explicit Block(const Generator &rng)
      : norm(add("norm", nn::LayerNorm(kWidth))),
        project(add("project", nn::Linear(kWidth, 3 * kWidth, rng))),
        merge(add("merge", nn::Linear(kWidth, kWidth, rng))),
        mlp(add("mlp", nn::Sequential{nn::LayerNorm(kWidth), nn::Linear(kWidth, 2 * kWidth, rng),
                                      nn::gelu, nn::Linear(2 * kWidth, kWidth, rng)})) {}

  /// The queries, keys and values of `x`, each `[head, position, feature]`.
  std::vector<Tensor> heads(const Tensor &x) const {
    Tensor parts = project(norm(x)).reshape({-1, 3, kHeads, kWidth / kHeads});
    return gj::unstack(gj::transpose(parts, {1, 2, 0, 3}));
  }

  Tensor finish(Tensor x, const Tensor &attended) const {
    x += merge(gj::swapaxes(attended, 0, 1).reshape(x.shape()));
    return x + mlp(x);
  }

  Tensor operator()(const Tensor &x) const {
    std::vector<Tensor> qkv = heads(x);
    return finish(x, nn::attention(qkv[0], qkv[1], qkv[2], {.causal = true}));
  }

  /// The same for position `t` alone.
  Tensor step(const Tensor &x, const Tensor &t, Cache &cache) const {
    std::vector<Tensor> qkv = heads(x);
    cache = {cache.keys.at[{gj::slice(), t}].set(qkv[1][{gj::slice(), 0}]),
             cache.values.at[{gj::slice(), t}].set(qkv[2][{gj::slice(), 0}])};
    Tensor seen = gj::arange(kContext) <= t;
    return finish(x, nn::attention(qkv[0], cache.keys, cache.values, {.mask = seen}));
  }

  nn::LayerNorm norm;
  nn::Linear project;
  nn::Linear merge;
  nn::Sequential mlp;
};

struct Transformer : nn::Module {
  explicit Transformer(const Generator &rng)
      : letters(add("letters", nn::Embedding(kLetters, kWidth, rng))),
        places(add("places", nn::Embedding(kContext, kWidth, rng))),
        blocks{add("blocks.0", Block(rng)), add("blocks.1", Block(rng))},
        head(add("head", nn::Linear(kWidth, kLetters, rng))) {}

  nn::Embedding letters;
  nn::Embedding places;
  std::vector<Block> blocks;
  nn::Linear head;
};

Tensor loss(const Transformer &model, const Tensor &windows) {
  auto ofOne = [&](Tensor window) {
    Tensor x = model.letters(window[gj::slice(-1)]) + model.places.weight;
    for (const Block &block : model.blocks)
      x = block(x);
    return nn::cross_entropy(model.head(x), window[gj::slice(1, {})]);
  };
  return gj::mean(gj::vmap(ofOne)(windows));
}

void train(const Transformer &model, const Generator &rng, const std::string &text) {
  gj::optim::AdamW optimizer(model, gj::optim::cosine_decay(0.01, kSteps));
  Tensor windows = gj::sliding_windows(encode(text), 0, kContext + 1);
  gj::fori_loop(1, kSteps + 1, [&](Tensor step) {
    auto [value, gradients] = gj::value_and_grad(loss)(model, rng.choice(windows, kBatchSize));
    optimizer.step(gj::optim::clip_by_global_norm(gradients, 1.0));
    gj::cond(step % 50 == 0, [&] { gj::print("step {}: loss {:.4f}", step, value); }, [] {});
  });
}

struct Draft {
  gj::TensorList letters;
  std::vector<Cache> caches;
};

Tensor complete(const Transformer &model, const Generator &rng, const Tensor &prompt,
                const Tensor &temperature) {
  auto isOpen = [](const Draft &draft) {
    return Tensor(draft.letters.size()) < kContext && draft.letters[-1] != kAlphabet.find('.');
  };
  auto extend = [&](Draft draft) {
    Tensor t = draft.letters.size() - 1;
    Tensor x = model.letters(draft.letters[-1]) + model.places(t);
    for (size_t i = 0; i < model.blocks.size(); ++i)
      x = model.blocks[i].step(x, t, draft.caches[i]);
    auto draw = [&] {
      auto [logits, candidates] = gj::top_k(model.head(x), kTopK);
      return candidates[rng.categorical(logits / temperature)];
    };
    draft.letters.append(gj::cond(t + 1 < prompt.size(0), [&] { return prompt[t + 1]; }, draw));
    return draft;
  };
  Tensor empty = gj::zeros({kHeads, kContext, kWidth / kHeads});
  Draft start{gj::TensorList().append(prompt[0]),
              std::vector(model.blocks.size(), Cache{empty, empty})};
  return gj::while_loop(isOpen, extend, start).letters.stack();
}

} // namespace

int main() {
  Generator rng(0);
  Transformer model(rng);
  std::string text = kSentences[0] + " " + kSentences[1] + " ";
  train(model, rng, text + text);

  auto sample = gj::jit(
      [&](Tensor prompt, Tensor temperature) { return complete(model, rng, prompt, temperature); },
      {.input_specs = {gj::Spec({"length"}, gj::int64)}});
  for (const std::string &sentence : kSentences) {
    std::string completed;
    for (int i : sample(encode(sentence.substr(0, sentence.find(' '))), 0.5).to_vector<int>())
      completed += kAlphabet[i];
    std::cout << completed << "\n";
    if (completed != sentence)
      return 1;
  }
}
