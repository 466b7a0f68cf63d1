// Linear algebra against NumPy's values, and the library's gradients against finite differences.

#include "test/frontend/OpTable.h"

namespace graphjit::test {
namespace {

using namespace linalg;

Tensor gram(const Tensor &x) { return matmul(x, matrix_transpose(x)); }

TEST(Linalg, Solve) {
  expectResults({
      {OP(cholesky(gram(a))),
       {float64, {3, 3}, {2.23607, 0, 0, 0.447214, 3.28634, 0, 4.02492, -5.11208, 1.63299}}},
      {OP(cholesky(triu(stack({gram(a), 4 * gram(a)})), {.upper = true})[1]),
       {float64, {3, 3}, {4.47214, 0.894427, 8.04984, 0, 6.57267, -10.2242, 0, 0, 3.26599}}},
      {OP(solve(a, i)), {float64, {3}, {-1.41667, 2.08333, -2.16667}}},
      {OP(solve(stack({a, gram(a)}), m.T())),
       {float64,
        {2, 3, 2},
        {-1.16667, -3.83333, 0.833333, 5.16667, -0.666667, -6.33333, 2, 12.25, -1.5, -8.5,
         -0.833333, -5.41667}}},
      {OP(solve_triangular(a + 2, i)), {float64, {3}, {1.11905, 0.047619, -0.142857}}},
      {OP(solve_triangular(a + 2, m.T(), {.lower = true, .transpose = true})),
       {float64, {3, 2}, {4.02381, -1.71429, -1.2381, 1.14286, 0.428571, -0.857143}}},
      {OP(solve_triangular(a, i, {.lower = true, .unit_diagonal = true})),
       {float64, {3}, {2, -6, 19}}},
      {OP(inv(a)),
       {float64,
        {3, 3},
        {-0.583333, 0.666667, 0.25, 0.916667, -0.333333, -0.25, -0.833333, 0.666667, 0.5}}},
      {OP(inv(gram(none))), {float32, {0, 0}, {}}},
      {OP(det(stack({a, gram(a), a * 0}))), {float64, {3}, {-12, 144, 0}}},
      {OP(det(gram(none))), {float32, {}, {1}}},
      {OP(slogdet(a).sign * slogdet(a).logabsdet), {float64, {}, {-2.48491}}},
      {OP(matrix_power(a, 5)),
       {float64, {3, 3}, {-84, 122, 205, 327, 121, -205, -1108, 122, 1229}}},
      {OP(matrix_power(a, -2)),
       {float64,
        {3, 3},
        {0.743056, -0.444444, -0.1875, -0.631944, 0.555556, 0.1875, 0.680556, -0.444444, -0.125}}},
      {OP(cross(m, i)), {float32, {2, 3}, {2, 7, 4, 0, -8, 0}}},
  });
}

TEST(Linalg, Norms) {
  expectResults({
      {OP(norm(m)), {float32, {}, {8.12404}}},
      {OP(norm(m, {.ord = 1})), {float32, {}, {9}}},
      {OP(norm(m, {.ord = -inf, .keepdims = true})), {float32, {1, 1}, {6}}},
      {OP(norm(m, {.ord = 3, .axis = 1})), {float32, {2}, {3.30193, 6.54213}}},
      {OP(vector_norm(m, {.ord = 0})), {float32, {}, {5}}},
      {OP(vector_norm(m, {.ord = -1, .axis = 0})), {float32, {3}, {0.8, 0, 2}}},
      {OP(vector_norm(v, {.ord = inf})), {float32, {}, {4}}},
  });
}

TEST(Linalg, Refuse) {
  expectRefusals<ValueError>({
      {OP(cholesky(a)), "cholesky: the matrix is not positive definite"},
      {OP(inv(a * i)), "inv: the matrix is singular"},
      {OP(det(m)), "needs square matrices, not 2 by 3"},
      {OP(solve(a, v)), "(3, 3) have 3 rows, but the right-hand side (5,) has 5"},
      {OP(norm(m, {.ord = 2})), "not supported for matrices"},
  });
}

using Function = Tensor (*)(const Tensor &);
#define OF_X(...) {#__VA_ARGS__, [](const Tensor &x) -> Tensor { return __VA_ARGS__; }}

TEST(Gradients, MatchFiniteDifferencesAlsoInALane) {
  const std::pair<const char *, Function> table[] = {
      OF_X(cholesky(gram(x))),
      OF_X(solve(x, x[0] + 1)),
      OF_X(solve_triangular(x, x)),
      OF_X(det(x)),
      OF_X(det(x - x.T())),
      OF_X(slogdet(x).logabsdet),
      OF_X(norm(x, {.ord = 3, .axis = 0})),
      OF_X(hypot(x, x.T())),
      OF_X(logaddexp(x, x.T())),
      OF_X(std(x, 1) * logsumexp(x, 0)),
      OF_X(sort(x) * median(x)),
      OF_X(x[x > 1]),
      OF_X(x.at[{asarray({0, 0}), slice(1, {})}].add(x[slice(2)][{ellipsis, slice(2)}])),
      OF_X(pad(x, 2, {.mode = "reflect"})),
      OF_X(einsum("ii,ij->j", x, x)),
      OF_X(nn::conv2d(x.reshape({1, 3, 3, 1}), x.reshape({3, 3, 1, 1}),
                      {.stride = 2, .padding = "same"})),
      OF_X(nn::conv_transpose1d(x.reshape({1, 3, 3}), x.reshape({3, 3, 1}), {.stride = 2})),
      OF_X(nn::max_pool2d(x.reshape({1, 3, 3, 1}), 2, {.padding = "same"})),
      OF_X(nn::attention(x, x.T(), x, {.mask = x > 2.5})),
      OF_X(nn::cross_entropy(nn::layer_norm(x), arange(3))),
  };
  Tensor point = asarray({{0.3, 2.1, 1.2}, {3.4, 1.5, -1.6}, {-4.7, 2.8, 5.9}}, float64);
  constexpr double kStep = 1e-6;
  for (const auto &[text, function] : table) {
    SCOPED_TRACE(text);
    auto weigh = [f = function](Tensor x) {
      Tensor y = ravel(f(x));
      return sum(y * cos(arange(y.size(), float64)));
    };
    auto weighted = jit(weigh, {.interpret = true});
    Array expected{float64, {3, 3}, {}};
    for (const Tensor &step : unstack(eye(9, float64).reshape({9, 3, 3}) * kStep))
      expected.values.push_back((weighted(point + step) - weighted(point - step)).item<double>() /
                                (2 * kStep));
    expectArray(jit(grad(weigh))(point), expected);
    expectArray(jit(vmap(grad(weigh)), {.interpret = true})(stack({2 * point.T(), point}))[1],
                expected);
  }
}

TEST(Gradients, AreRightAtEdges) {
  struct Row {
    std::pair<const char *, Function> function;
    std::vector<double> point;
    std::vector<double> gradient;
  };
  const Row table[] = {
      {OF_X(norm(x)), {0, 0}, {0, 0}},
      {OF_X(std(x)), {2, 2}, {0, 0}},
      {OF_X(hypot(x[0], x[1])), {3, 0}, {1, 0}},
      {OF_X(logaddexp(x[0], x[1])), {1, 1}, {0.5, 0.5}},
      {OF_X(logaddexp(x[0], x[1])), {-inf, 1}, {0, 1}},
      {OF_X(logsumexp(x)), {-inf, -inf}, {0, 0}},
      {OF_X(pow(x, 2)), {0, -3}, {0, -6}},
      {OF_X(det(x.reshape({2, 2}))), {0, 1, 0, 2}, {2, 0, -1, 0}},
      {OF_X(nn::relu(x)), {-1, 0, 1}, {0, 0, 1}},
      {OF_X(nn::elu(x)), {0, 1000}, {1, 1}},
      {OF_X(nn::softplus(x)), {-1000, 0, 1000}, {0, 0.5, 1}},
      {OF_X(nn::cross_entropy(x, 1)), {-inf, 0, 0}, {0, -0.5, 0.5}},
      {OF_X(nn::binary_cross_entropy_with_logits(x, 1)), {0}, {-0.5}},
  };
  for (const Row &row : table) {
    SCOPED_TRACE(row.function.first);
    Tensor gradient =
        grad([&](Tensor x) { return sum(row.function.second(x)); })(asarray(row.point));
    expectArray(gradient, {float64, {std::ssize(row.point)}, row.gradient});
  }
}

} // namespace
} // namespace graphjit::test
