// Elementwise ops, creation, reductions and products. The expected values are NumPy's.

#include "test/frontend/OpTable.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace graphjit::test {
namespace {

TEST(Ops, Promote) {
  expectResults({
      {OP(u + 100), {uint8, {3}, {100, 44, 99}}},
      {OP(u * 0.5), {float32, {3}, {0, 100, 127.5}}},
      {OP(u / 1000), {float32, {3}, {0, 0.2, 0.255}}},
      {OP(u + i.astype(int8)), {int16, {3}, {2, 200, 254}}},
      {OP(i * m), {float32, {2, 3}, {2, 0, -3, 8, 0, 6}}},
      {OP(i.astype(float16) + 0.5), {float16, {3}, {2.5, 0.5, -0.5}}},
      {OP(i.astype(float16) + i.astype(bfloat16)), {float32, {3}, {4, 0, -2}}},
      {OP(b + 1), {int64, {2, 3}, {2, 1, 2, 1, 1, 2}}},
      {OP(b[0] + b[1]), {bool_, {3}, {1, 0, 1}}},
      {OP(b * b[1]), {bool_, {2, 3}, {0, 0, 1, 0, 0, 1}}},
      {OP(a[0] * 0.1), {float64, {3}, {0, 0.2, 0.1}}},
      {OP(Tensor(7) / 2), {float32, {}, {3.5}}},
      {OP(asarray(-1) < asarray(0, uint64)), {bool_, {}, {1}}},
      {OP(asarray(INT64_MAX) == asarray(INT64_MAX - 1, uint64)), {bool_, {}, {0}}},
      {OP(where(b, 1, 0.5)), {float32, {2, 3}, {1, 0.5, 1, 0.5, 0.5, 1}}},
      {OP(where(i, u, 7)), {uint8, {3}, {0, 7, 255}}},
      {OP(stack({k, 0.5})), {float32, {2}, {1, 0.5}}},
  });
}

TEST(Ops, Elementwise) {
  expectResults({
      {OP(m - m[{slice(), 0, newaxis}]), {float32, {2, 3}, {0, -3, 2, 0, -4, -10}}},
      {OP(expand_dims(i, 1) * i), {int64, {3, 3}, {4, 0, -2, 0, 0, 0, -2, 0, 1}}},
      {OP(none + m[0]), {float32, {0, 3}, {}}},
      {OP(floor_divide(i - 5, 2)), {int64, {3}, {-2, -3, -3}}},
      {OP(v % -2), {float32, {5}, {-1, -1, 0, -1.5, -1.5}}},
      {OP(pow(v, 2)), {float32, {5}, {9, 1, 16, 2.25, 0.25}}},
      {OP(pow(2, u / 100)), {float32, {3}, {1, 4, 5.85634}}},
      {OP(~u ^ (u >> 3) ^ (u << 1)), {uint8, {3}, {255, 190, 225}}},
      {OP(!b || i), {bool_, {2, 3}, {1, 1, 1, 1, 1, 1}}},
      {OP(round(v)), {float32, {5}, {3, -1, 4, -2, 0}}},
      {OP(floor(i)), {int64, {3}, {2, 0, -1}}},
      {OP(sqrt(u)), {float32, {3}, {0, 14.1421, 15.9687}}},
      {OP(exp2(v) * rsqrt(abs(v)) + reciprocal(v)),
       {float32, {5}, {4.95214, -0.5, 8.25, -0.377992, 4}}},
      {OP(sign(special)), {float32, {6}, {-1, 0, 0, 1, 1, nan}}},
      {OP(sign(u)), {uint8, {3}, {0, 1, 1}}},
      {OP(signbit(special[slice(5)])), {bool_, {5}, {1, 1, 0, 0, 0}}},
      {OP(copysign(2, special[slice(5)])), {float32, {5}, {-2, -2, 2, 2, 2}}},
      {OP(stack({isnan(special), isinf(special), isfinite(special)})),
       {bool_, {3, 6}, {0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 1, 0, 0, 1, 1, 1, 0, 0}}},
      {OP(maximum(special, 1)), {float32, {6}, {1, 1, 1, 2.5, inf, nan}}},
      {OP(clip(v, -1, 3)), {float32, {5}, {3, -1, 3, -1, 0.5}}},
      {OP(clip(i, {}, 1)), {int64, {3}, {1, 0, -1}}},
      {OP(nan_to_num(special, {.nan = 7, .posinf = 8})),
       {float32, {6}, {-3.40282e+38, -0.0, 0, 2.5, 8, 7}}},
      {OP(hypot(v * 1e30, 4e30)),
       {float32, {5}, {5e+30, 4.12311e+30, 5.65685e+30, 4.272e+30, 4.03113e+30}}},
      {OP(hypot(special, flip(special))), {float32, {6}, {inf, inf, 2.5, 2.5, inf, inf}}},
      {OP(hypot(special, 0)), {float32, {6}, {inf, 0, 0, 2.5, inf, nan}}},
      {OP(logaddexp(v * 100, 299)), {float32, {5}, {300.313, 299, 400, 299, 299}}},
      {OP(logaddexp(special, special)),
       {float32, {6}, {-inf, 0.693147, 0.693147, 3.19315, inf, nan}}},
      {OP(bitcast(nextafter(special[slice(5)], -1), int32)),
       {int32, {5}, {-8388609, -2147483647, -2147483647, 1075838975, 2139095039}}},
      {OP(isclose(special, special + 1e-6)), {bool_, {6}, {1, 0, 0, 1, 1, 0}}},
  });
}

TEST(Ops, Create) {
  expectResults({
      {OP(zeros_like(m, int8)), {int8, {2, 3}, {0, 0, 0, 0, 0, 0}}},
      {OP(ones({2})), {float32, {2}, {1, 1}}},
      {OP(full({v.size(), 1}, k)), {int64, {5, 1}, {1, 1, 1, 1, 1}}},
      {OP(full_like(u, 9)), {uint8, {3}, {9, 9, 9}}},
      {OP(arange(v.size())), {int64, {5}, {0, 1, 2, 3, 4}}},
      {OP(arange(v.size(), -2, -3, int16)), {int16, {3}, {5, 2, -1}}},
      {OP(arange(3, 1)), {int64, {0}, {}}},
      {OP(arange(0, 1, 0.3)), {float32, {4}, {0, 0.3, 0.6, 0.9}}},
      {OP(arange(v[0])), {float32, {3}, {0, 1, 2}}},
      {OP(linspace(0, v[0], v.size())), {float32, {5}, {0, 0.75, 1.5, 2.25, 3}}},
      {OP(linspace(0, 1, 4, {.endpoint = false})), {float32, {4}, {0, 0.25, 0.5, 0.75}}},
      {OP(linspace(2, 3, 1)), {float32, {1}, {2}}},
      {OP(eye(m.size(0), 3, {.k = 1})), {float32, {2, 3}, {0, 1, 0, 0, 0, 1}}},
      {OP(one_hot(i, 3)), {float32, {3, 3}, {0, 0, 1, 1, 0, 0, 0, 0, 0}}},
      {OP(stack(meshgrid({i, arange(2)}))),
       {int64, {2, 2, 3}, {2, 0, -1, 2, 0, -1, 0, 0, 0, 1, 1, 1}}},
      {OP(tril(m) + 10 * triu(m, 2)), {float32, {2, 3}, {1, 0, 30, 4, 0, 0}}},
      {OP(diag(i, -1)), {int64, {4, 4}, {0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, -1, 0}}},
  });
}

TEST(Ops, Reduce) {
  expectResults({
      {OP(sum(u)), {uint64, {}, {455}}},
      {OP(sum(b, 1)), {int64, {2}, {2, 1}}},
      {OP(sum(t, {0, -1}, true)), {int64, {1, 3, 1}, {60, 92, 124}}},
      {OP(sum(u, {.dtype = uint8})), {uint8, {}, {199}}},
      {OP(sum(none, 0)), {float32, {3}, {0, 0, 0}}},
      {OP(prod(v)), {float32, {}, {9}}},
      {OP(mean(t, {.axis = {1, 2}})), {float32, {2}, {5.5, 17.5}}},
      {OP(mean(full({300}, 300, float16))), {float16, {}, {300}}},
      {OP(mean(none)), {float32, {}, {nan}}},
      {OP(var(m, {.axis = 1, .correction = 1})), {float32, {2}, {6.33333, 25.3333}}},
      {OP(std(v)), {float32, {}, {2.16795}}},
      {OP(max(m, 0)), {float32, {3}, {4, 0, 3}}},
      {OP(max(none, 1)), {float32, {0}, {}}},
      {OP(max(none, {.axis = 0, .initial = 2})), {float32, {3}, {2, 2, 2}}},
      {OP(min(special)), {float32, {}, {nan}}},
      {OP(argmax(m, {.keepdims = true})), {int64, {1, 1}, {3}}},
      {OP(argmin(m, -1)), {int64, {2}, {1, 2}}},
      {OP(argmax(special)), {int64, {}, {5}}},
      {OP(stack({all(b, 0), any(b, 0)})), {bool_, {2, 3}, {0, 0, 1, 1, 0, 1}}},
      {OP(count_nonzero(m)), {int64, {}, {5}}},
      {OP(logsumexp(m * 100, 1)), {float32, {2}, {300, 400}}},
      {OP(logsumexp(none, 0)), {float32, {3}, {-inf, -inf, -inf}}},
      {OP(cumsum(m)), {float32, {6}, {1, -1, 2, 6, 6, 0}}},
      {OP(cumulative_sum(u, {.include_initial = true})), {uint64, {4}, {0, 0, 200, 455}}},
      {OP(cumprod(m, 1)), {float32, {2, 3}, {1, -2, -6, 4, 0, 0}}},
      {OP(cummax(v) - cummin(v)), {float32, {5}, {0, 4, 5, 5.5, 5.5}}},
      {OP(diff(v, {.n = 2})), {float32, {3}, {9, -10.5, 7.5}}},
      {OP(diff(m, {.axis = 0, .prepend = 1})), {float32, {2, 3}, {0, -3, 2, 3, 2, -9}}},
      {OP(diff(b)), {bool_, {2, 2}, {1, 1, 0, 1}}},
      {OP(diff(none, {.axis = 0})), {float32, {0, 3}, {}}},
  });
}

TEST(Ops, Multiply) {
  expectResults({
      {OP(matmul(m, m.T())), {float32, {2, 2}, {14, -14, -14, 52}}},
      {OP(matmul(m, i)), {float32, {2}, {-1, 14}}},
      {OP(matmul(i, t)), {int64, {2, 4}, {-8, -7, -6, -5, 4, 5, 6, 7}}},
      {OP(matmul(v, v)), {float32, {}, {28.5}}},
      {OP(matmul(m, t)),
       {float32,
        {2, 2, 4},
        {16, 18, 20, 22, -48, -50, -52, -54, 40, 42, 44, 46, -72, -74, -76, -78}}},
      {OP(matmul(t, t[0].T())),
       {int32,
        {2, 3, 3},
        {14, 38, 62, 38, 126, 214, 62, 214, 366, 86, 302, 518, 110, 390, 670, 134, 478, 822}}},
      {OP(matmul(t, matrix_transpose(t[{1, newaxis}]))),
       {int32,
        {2, 3, 3},
        {86, 110, 134, 302, 390, 478, 518, 670, 822, 734, 950, 1166, 950, 1230, 1510, 1166, 1510,
         1854}}},
      {OP(matmul(none.T(), none)), {float32, {3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 0}}},
      {OP(matmul(b, b[1])), {bool_, {2}, {1, 1}}},
      {OP(outer(i, m[0])), {float32, {3, 3}, {2, -4, 6, 0, 0, 0, -1, 2, -3}}},
      {OP(vecdot(m, i)), {float32, {2}, {-1, 14}}},
      {OP(tensordot(m, t)), {float32, {4}, {-56, -56, -56, -56}}},
      {OP(tensordot(t, m, {1, 0}, {1, 0})), {float32, {4}, {-56, -56, -56, -56}}},
      {OP(einsum("ii", a)), {float64, {}, {6}}},
      {OP(einsum("ba", m)), {float32, {3, 2}, {1, 4, -2, 0, 3, -6}}},
      {OP(einsum("ii,i->i", a, i)), {float64, {3}, {0, 0, -5}}},
      {OP(einsum("...j,...j", m, a[0])), {float64, {2}, {-1, -6}}},
      {OP(einsum("ij,ij->i", m, m[{0, newaxis}])), {float32, {2}, {14, -14}}},
      {OP(einsum("ab,bc,dce->ea", m, a, t)),
       {float64, {4, 2}, {408, -520, 420, -532, 432, -544, 444, -556}}},
  });
}

TEST(Ops, TakeNumPysSpellings) {
  expectResults({
      {OP(round(v * 10, -1)), {float32, {5}, {30, -10, 40, -20, 0}}},
      {OP(where(i)[0]), {int64, {2}, {0, 2}}},
      {OP(i.at[i * 0].mul(-2).at[1].max(3)), {int64, {3}, {-16, 3, -1}}},
      {OP(append(i, 7)), {int64, {4}, {2, 0, -1, 7}}},
      {OP(append(i, i, {.axis = 0})), {int64, {6}, {2, 0, -1, 2, 0, -1}}},
      {OP(array_split(i, 2)[0]), {int64, {2}, {2, 0}}},
      {OP(array_split(i, {1})[1]), {int64, {2}, {0, -1}}},
      {OP(unique_all(v * nan, {.equal_nan = true}).counts), {int64, {1}, {5}}},
      {OP(bincount(i + 1, {.length = 2})), {int64, {2}, {1, 1}}},
      {OP(nanmax(sqrt(v), 0)), {float32, {}, {2}}},
      {OP(convolve(i, i, {.mode = "same"})), {int64, {3}, {0, -4, 0}}},
      {OP(cross(i, i)), {int64, {3}, {0, 0, 0}}},
  });
}

TEST(Ops, Refuse) {
  expectRefusals<ValueError>({
      {OP(m + v), "add: shapes (2, 3) and (5,) cannot be broadcast"},
      {OP(u + 300), "300 does not fit uint8"},
      {OP(matmul(m, m)), "matmul: shapes (2, 3) and (2, 3) do not match"},
      {OP(max(none, 0)), "max: the reduced axes of (0, 3) hold 0 elements"},
      {OP(argmin(none)), "argmin: the reduced axes"},
      {OP(sum(m, {0, -2})), "axis 0 is given twice"},
      {OP(zeros({2, -1})), "negative size"},
      {OP(arange(0, 3, k - 1)), "the step is 0"},
      {OP(einsum("ij,jk", m, m)), "\"j\" has the size 3"},
      {OP(einsum("ij->k", m)), "\"k\" must be in an operand"},
      {OP(einsum("i", m)), "do not fit the shape (2, 3)"},
  });
  expectRefusals<TypeError>({
      {OP(b - b), "use logical_xor"},
      {OP(m & 1), "bitwise_and: needs booleans or integers"},
  });
  expectRefusals<IndexError>({
      {OP(sum(m, 2)), "sum: axis 2 is out of range for rank 2"},
  });
  expectRefusals<ZeroDivisionError>({
      {OP(r % r), "remainder"},
  });
}

TEST(Ops, TakeEveryNumericDtype) {
  auto battery = jit([](Tensor x) {
    Tensor square = x.reshape({2, 2});
    return std::vector{sort(x, {.descending = true}),
                       ravel(matmul(square, square)),
                       floor_divide(x + 5, 2) % 3,
                       clip(pow(x, 3), 1, 9) - sign(x),
                       pad(x, 1, {.mode = "wrap"}).at[slice(2)].add(1)[slice(4)],
                       cumsum(x, {.dtype = x.dtype()}) + max(x) * isin(x, x[0])};
  });
  const std::vector<double> expected[] = {{3, 2, 1, 0}, {4, 0, 9, 1}, {0, 2, 1, 0},
                                          {7, 1, 8, 0}, {2, 3, 0, 3}, {5, 2, 5, 6}};
  for (DType dtype : {int8, int16, int32, int64, uint8, uint16, uint32, uint64, float16, bfloat16,
                      float32, float64}) {
    SCOPED_TRACE(to_string(dtype));
    std::vector<Tensor> results = battery(asarray({2, 0, 3, 1}, dtype));
    for (size_t row = 0; row < std::size(expected); ++row)
      expectArray(results.at(row), {dtype, {4}, expected[row]});
  }
}

TEST(Ops, ArePassedAsFunctions) {
  expectArray(vmap(grad(square))(asarray({1.0, -3.0})), {float32, {2}, {2, -6}});
  expectArray(cond(asarray(false), add, subtract, asarray(5), 3), {int64, {}, {2}});
}

TEST(Ops, ReadIdx) {
  std::string path = testing::TempDir() + "graphjit-" + std::to_string(getpid()) + ".idx";
  std::ofstream(path, std::ios::binary).write("\0\0\x09\1\0\0\0\2\7\xFE", 10);
  expectArray(io::read_idx(path), {int8, {2}, {7, -2}});
  std::filesystem::resize_file(path, 9);
  EXPECT_THROW(io::read_idx(path), ValueError);
  std::filesystem::remove(path);
  EXPECT_THAT([&] { io::read_idx(path); },
              testing::ThrowsMessage<FileNotFoundError>(testing::HasSubstr(path)));
}

TEST(Ops, PromoteTypes) {
  EXPECT_EQ(promote_types(uint32, int8), int64);
  EXPECT_EQ(promote_types(uint8, int32), int32);
  EXPECT_EQ(promote_types(uint64, int8), float64);
  EXPECT_EQ(promote_types(int64, bfloat16), bfloat16);
  EXPECT_EQ(result_type({asarray(1, uint64), asarray(1), asarray(1, float16)}), float16);
  EXPECT_TRUE(can_cast(uint8, int16));
  EXPECT_FALSE(can_cast(int8, uint64));
  EXPECT_EQ(iinfo(int16).min, -32768);
  EXPECT_EQ(iinfo(uint64).max, UINT64_MAX);
  EXPECT_EQ(finfo(float16).max, 65504);
}

} // namespace
} // namespace graphjit::test
