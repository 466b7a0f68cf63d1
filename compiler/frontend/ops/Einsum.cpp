// `einsum`, as diagonals, sums and contractions of two operands at a time.

#include "compiler/frontend/ops/Fail.h"
#include "compiler/frontend/ops/Products.h"
#include "compiler/frontend/ops/Promotion.h"
#include "runtime/Limits.h"

#include <graphjit/ops.h>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <map>

namespace graphjit {

using namespace detail;

namespace {

/// A label is a letter, or for the axes of `...` a negative number, -1 for the last.
using Labels = Ints;

struct Term {
  Tensor tensor;
  Labels labels;

  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  int64_t axisOf(int64_t label) const { return llvm::find(labels, label) - labels.begin(); }

  void forget(const Ints &axes) {
    for (int64_t axis : llvm::reverse(axes))
      labels.erase(labels.begin() + axis);
  }
};

std::string nameOf(int64_t label) {
  return label < 0 ? "..." : std::string(1, static_cast<char>(label));
}

/// The labels in `text`, where `...` stands for `hidden` axes.
Labels parseLabels(llvm::StringRef text, int64_t hidden) {
  Labels labels;
  bool hasEllipsis = false;
  for (llvm::StringRef rest = text; !rest.empty();) {
    if (!hasEllipsis && rest.consume_front("...")) {
      hasEllipsis = true;
      llvm::append_range(labels, axisRange(-hidden, 0));
    } else if (llvm::isAlpha(rest.front())) {
      labels.push_back(rest.front());
      rest = rest.drop_front();
    } else {
      fail<ValueError>("bad subscripts \"", text.str(), "\"; use letters and at most one \"...\"");
    }
  }
  return labels;
}

class Einsum {
public:
  Einsum(std::string text, const Tensors &operands) {
    std::erase(text, ' ');
    auto [inputs, result] = llvm::StringRef(text).split("->");
    parseInputs(inputs, operands);
    parseOutput(llvm::StringRef(text).contains("->") ? std::optional(result) : std::nullopt);
  }

  Tensor evaluate() {
    for (Term &term : terms)
      takeDiagonals(term);
    findSizes();
    for (Term &term : terms)
      dropStretchedAxes(term);
    for (Term &term : terms)
      sumLoneAxes(term);
    while (terms.size() > 1) {
      auto [first, second] = cheapestPair();
      terms[first] = multiply(terms[first], terms[second]);
      terms.erase(terms.begin() + second);
    }
    Ints order;
    for (int64_t label : output)
      order.push_back(terms[0].axisOf(label));
    return prim::transpose(terms[0].tensor, order);
  }

private:
  void parseInputs(llvm::StringRef text, const Tensors &operands) {
    llvm::SmallVector<llvm::StringRef> parts;
    text.split(parts, ',');
    if (parts.size() != operands.size())
      fail<ValueError>("\"", text.str(), "\" names ", parts.size(), " operands, but got ",
                       operands.size());
    for (auto [part, x] : llvm::zip(parts, promote(operands))) {
      int64_t hidden = x.ndim() - std::ssize(parseLabels(part, 0));
      Labels labels = parseLabels(part, hidden);
      if (std::ssize(labels) != x.ndim())
        fail<ValueError>("the subscripts \"", part.str(), "\" do not fit the shape ", x.shape(),
                         "; give a letter for each axis, or \"...\"");
      hiddenRank = std::max(hiddenRank, hidden);
      terms.push_back({x, labels});
    }
  }

  void parseOutput(std::optional<llvm::StringRef> text) {
    std::map<int64_t, int> uses;
    for (const Term &term : terms)
      for (int64_t label : term.labels)
        ++uses[label];
    if (!text) {
      for (auto [label, count] : uses)
        if (label < 0 || count == 1)
          output.push_back(label);
      return;
    }
    if (hiddenRank > 0 && !text->contains("..."))
      fail<ValueError>("the result \"", text->str(), "\" leaves out the axes of \"...\"; add it");
    output = parseLabels(*text, hiddenRank);
    for (int64_t label : output)
      if (!uses.contains(label) || llvm::count(output, label) > 1)
        fail<ValueError>("\"", nameOf(label),
                         "\" must be in an operand, and only once in the result");
  }

  static void takeDiagonals(Term &term) {
    for (int64_t axis = 0; axis < std::ssize(term.labels); ++axis) {
      int64_t label = term.labels[axis];
      int64_t first = term.axisOf(label);
      if (first == axis)
        continue;
      requireSizes(term.tensor.size(first), prim::Comparison::Eq, term.tensor.size(axis),
                   "\"" + nameOf(label) + "\" has the sizes {} and {} in one operand");
      term.tensor = diagonal(term.tensor, {.axis1 = first, .axis2 = axis});
      term.forget({first, axis});
      term.labels.push_back(label);
      return takeDiagonals(term);
    }
  }

  void findSizes() {
    for (const Term &term : terms) {
      for (auto [label, size] : llvm::zip(term.labels, term.tensor.shape())) {
        Size &known = sizes.try_emplace(label, size).first->second;
        std::optional<Shape> common = commonShape({known}, {size});
        if (!common)
          fail<ValueError>("\"", nameOf(label), "\" has the size ", known, " in one operand, and ",
                           size, " in the shape ", term.tensor.shape());
        known = common->front();
      }
    }
  }

  void dropStretchedAxes(Term &term) const {
    Ints axes = axisRange(0, term.tensor.ndim());
    std::erase_if(axes, [&](int64_t axis) {
      return !term.tensor.size(axis).is(1) || sizes.at(term.labels[axis]).is(1);
    });
    term.tensor = dropAxes(term.tensor, axes);
    term.forget(axes);
  }

  /// Whether the result or a term other than these two has `label`.
  bool outlives(int64_t label, const Term &lhs, const Term &rhs) const {
    return llvm::is_contained(output, label) || llvm::any_of(terms, [&](const Term &term) {
             return &term != &lhs && &term != &rhs && term.has(label);
           });
  }

  void sumLoneAxes(Term &term) const {
    Ints axes = axisRange(0, term.tensor.ndim());
    std::erase_if(axes, [&](int64_t axis) { return outlives(term.labels[axis], term, term); });
    DType dtype = term.tensor.dtype();
    term.tensor =
        dtype == bool_ ? any(term.tensor, axes) : sum(term.tensor, {.axis = axes, .dtype = dtype});
    term.forget(axes);
  }

  /// The two terms whose product is smallest.
  std::pair<int64_t, int64_t> cheapestPair() const {
    constexpr double kAssumedDynamicSize = 64;
    std::pair<int64_t, int64_t> best{0, 1};
    double least = inf;
    for (int64_t second = 1; second < std::ssize(terms); ++second) {
      for (int64_t first = 0; first < second; ++first) {
        const Term &lhs = terms[first];
        const Term &rhs = terms[second];
        double elements = 1;
        for (const auto &[label, size] : sizes)
          if ((lhs.has(label) || rhs.has(label)) && outlives(label, lhs, rhs))
            elements *= size.is_static() ? static_cast<double>(size.value()) : kAssumedDynamicSize;
        if (elements < least) {
          least = elements;
          best = {first, second};
        }
      }
    }
    return best;
  }

  Term multiply(const Term &lhs, const Term &rhs) const {
    Ints lhsAxes, rhsAxes, lhsBatch, rhsBatch;
    Labels labels;
    for (int64_t label : lhs.labels) {
      if (!rhs.has(label))
        continue;
      bool isBatch = outlives(label, lhs, rhs);
      (isBatch ? lhsBatch : lhsAxes).push_back(lhs.axisOf(label));
      (isBatch ? rhsBatch : rhsAxes).push_back(rhs.axisOf(label));
      if (isBatch)
        labels.push_back(label);
    }
    llvm::copy_if(lhs.labels, std::back_inserter(labels),
                  [&](int64_t label) { return !rhs.has(label); });
    llvm::copy_if(rhs.labels, std::back_inserter(labels),
                  [&](int64_t label) { return !lhs.has(label); });
    return {contract(lhs.tensor, rhs.tensor, lhsAxes, rhsAxes, lhsBatch, rhsBatch), labels};
  }

  std::vector<Term> terms;
  Labels output;
  /// How many axes `...` stands for in the result.
  int64_t hiddenRank = 0;
  std::map<int64_t, Size> sizes;
};

} // namespace

Tensor einsum(const Subscripts &subscripts, const std::vector<Tensor> &operands) {
  OpScope scope("einsum", subscripts.where);
  limits::factors.require<ValueError>(operands.size());
  return Einsum(subscripts.text, operands).evaluate();
}

} // namespace graphjit
