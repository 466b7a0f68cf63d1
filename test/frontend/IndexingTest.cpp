// Subscripts, rearrangement and sorting. The expected values are NumPy's.

#include "test/frontend/OpTable.h"

namespace graphjit::test {
namespace {

TEST(Indexing, Read) {
  expectResults({
      {OP(t[-1]), {int32, {3, 4}, {12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23}}},
      {OP(t[{k, -k}]), {int32, {4}, {20, 21, 22, 23}}},
      {OP(t[{ellipsis, 1, newaxis}]), {int32, {2, 3, 1}, {1, 5, 9, 13, 17, 21}}},
      {OP(t[{k, slice(1, {}), slice({}, {}, -2)}]), {int32, {2, 2}, {19, 17, 23, 21}}},
      {OP(v[slice(-100, 100, 3)]), {float32, {2}, {3, -1.5}}},
      {OP(v[slice(3, 0, -1)]), {float32, {3}, {-1.5, 4, -1}}},
      {OP(v[slice(4, 2)]), {float32, {0}, {}}},
      {OP(v[slice(k, k + 3)]), {float32, {3}, {-1, 4, -1.5}}},
      {OP(v[slice(-4 * k, -4 * k + 2)]), {float32, {2}, {-1, 4}}},
      {OP(v[slice(k, -k)]), {float32, {3}, {-1, 4, -1.5}}},
      {OP(v[slice(-k, -9 * k, -2)]), {float32, {3}, {0.5, 4, 3}}},
      {OP(v[slice({}, {}, INT64_MIN)]), {float32, {1}, {0.5}}},
      {OP(none[slice({}, {}, -1)]), {float32, {0, 3}, {}}},
      {OP(v[r]), {float32, {6}, {-1.5, -1, -1.5, 3, -1, -1.5}}},
      {OP(t[{0, i, slice(1, 3)}]), {int32, {3, 2}, {9, 10, 1, 2, 9, 10}}},
      {OP(t[{slice(), i, i}]), {int32, {2, 3}, {10, 0, 11, 22, 12, 23}}},
      {OP(t[{k, slice(2), i}]), {int32, {3, 2}, {14, 18, 12, 16, 15, 19}}},
      {OP(t[{slice(), i, ellipsis, 0}]), {int32, {3, 2}, {8, 20, 0, 12, 8, 20}}},
      {OP(m[{expand_dims(arange(2), 1), newaxis, i}]), {float32, {2, 3, 1}, {3, 1, 3, -6, 4, -6}}},
      {OP(m[b]), {float32, {3}, {1, 3, -6}}},
      {OP(t[{b, slice(2)}]), {int32, {3, 2}, {0, 1, 8, 9, 20, 21}}},
      {OP(m[{slice(), b[0]}]), {float32, {2, 2}, {1, 3, 4, -6}}},
      {OP(v[v > 9]), {float32, {0}, {}}},
      {OP(v[k == 1]), {float32, {1, 5}, {3, -1, 4, -1.5, 0.5}}},
      {OP(take(m, i)), {float32, {3}, {3, 1, -6}}},
      {OP(take(m, i, 1)), {float32, {2, 3}, {3, 1, 3, -6, 4, -6}}},
      {OP(take_along_axis(m, argmax(m, 1, true))), {float32, {2, 1}, {3, 4}}},
      {OP(dynamic_slice(t, {k, k}, {1, 2})), {int32, {1, 2, 4}, {16, 17, 18, 19, 20, 21, 22, 23}}},
      {OP(diagonal(t, {.offset = 1, .axis1 = 1, .axis2 = 2})),
       {int32, {2, 3}, {1, 6, 11, 13, 18, 23}}},
      {OP(trace(m)), {float32, {}, {1}}},
      {OP(argwhere(m < 1)), {int64, {3, 2}, {0, 1, 1, 1, 1, 2}}},
      {OP(argwhere(none)), {int64, {0, 2}, {}}},
  });
}

TEST(Indexing, Write) {
  expectResults({
      {OP(m.at[k].set(9)), {float32, {2, 3}, {1, -2, 3, 9, 9, 9}}},
      {OP(m.at[{slice(), -k}].add(v[slice(2)])), {float32, {2, 3}, {1, -2, 6, 4, 0, -7}}},
      {OP(m.at[{k, slice({}, {}, -2)}].set(i[slice(2)])), {float32, {2, 3}, {1, -2, 3, 0, 0, 2}}},
      {OP(v.at[r].set(arange(6))), {float32, {5}, {3, 4, 4, 5, 0.5}}},
      {OP(v.at[r].add(1)), {float32, {5}, {4, 1, 4, 1.5, 0.5}}},
      {OP(m.at[{slice(1, {}), i}].add(10)), {float32, {2, 3}, {1, -2, 3, 14, 0, 14}}},
      {OP(m.at[{slice(1, {}), newaxis, i}].set(i)), {float32, {2, 3}, {1, -2, 3, 0, 0, -1}}},
      {OP(m.at[b].set(7)), {float32, {2, 3}, {7, -2, 7, 4, 0, 7}}},
      {OP(m.at[b].add(i)), {float32, {2, 3}, {3, -2, 3, 4, 0, -7}}},
      {OP(b.at[1].add(b[0] ^ true)), {bool_, {2, 3}, {1, 0, 1, 0, 1, 1}}},
      {OP(put_along_axis(m, argmin(m, 1, true), 9)), {float32, {2, 3}, {1, 9, 3, 4, 0, 9}}},
      {OP(dynamic_update_slice(v, i, {k})), {float32, {5}, {3, 2, 0, -1, 0.5}}},
  });
}

TEST(Indexing, Rearrange) {
  expectResults({
      {OP(reshape(m, {-1, 2})), {float32, {3, 2}, {1, -2, 3, 4, 0, -6}}},
      {OP(reshape(expand_dims(none, -1), {none.size(0), 3})), {float32, {0, 3}, {}}},
      {OP(flatten(t, 1)[1]), {int32, {12}, {12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23}}},
      {OP(squeeze(expand_dims(m, {0, -1}), {0, 3})), {float32, {2, 3}, {1, -2, 3, 4, 0, -6}}},
      {OP(moveaxis(t, {0, 1}, {-1, 0})[0]), {int32, {4, 2}, {0, 12, 1, 13, 2, 14, 3, 15}}},
      {OP(permute_dims(t, {2, 0, 1})[1]), {int32, {2, 3}, {1, 5, 9, 13, 17, 21}}},
      {OP(broadcast_to(i, m.shape())), {int64, {2, 3}, {2, 0, -1, 2, 0, -1}}},
      {OP(concat({m, none, expand_dims(i)})), {float32, {3, 3}, {1, -2, 3, 4, 0, -6, 2, 0, -1}}},
      {OP(stack({i, u}, {.axis = 1})), {int64, {3, 2}, {2, 0, 0, 200, -1, 255}}},
      {OP(hstack({i, 5})), {int64, {4}, {2, 0, -1, 5}}},
      {OP(vstack({i, b})), {int64, {3, 3}, {2, 0, -1, 1, 0, 1, 0, 0, 1}}},
      {OP(split(r, 3)[1]), {int64, {2}, {3, 0}}},
      {OP(split(v, {1, -1})[1]), {float32, {3}, {-1, 4, -1.5}}},
      {OP(flip(m)), {float32, {2, 3}, {-6, 0, 4, 3, -2, 1}}},
      {OP(roll(v, -7)), {float32, {5}, {4, -1.5, 0.5, 3, -1}}},
      {OP(roll(m, k)), {float32, {2, 3}, {-6, 1, -2, 3, 4, 0}}},
      {OP(roll(m, {1, 2}, {0, 1})), {float32, {2, 3}, {0, -6, 4, -2, 3, 1}}},
      {OP(roll(none, 1, 0)), {float32, {0, 3}, {}}},
      {OP(tile(i, {2, 2})), {int64, {2, 6}, {2, 0, -1, 2, 0, -1, 2, 0, -1, 2, 0, -1}}},
      {OP(repeat(m, 2, 0)), {float32, {4, 3}, {1, -2, 3, 1, -2, 3, 4, 0, -6, 4, 0, -6}}},
      {OP(repeat(arange(6), r)), {int64, {11}, {0, 0, 0, 1, 2, 2, 2, 4, 5, 5, 5}}},
      {OP(pad(m, {{0, 1}, {1, 0}}, {.constant_values = 8})),
       {float32, {3, 4}, {8, 1, -2, 3, 8, 4, 0, -6, 8, 8, 8, 8}}},
      {OP(pad(i, {1, 2}, {.mode = "edge"})), {int64, {6}, {2, 2, 0, -1, -1, -1}}},
      {OP(pad(i, 5, {.mode = "reflect"})),
       {int64, {13}, {0, 2, 0, -1, 0, 2, 0, -1, 0, 2, 0, -1, 0}}},
      {OP(pad(i, 4, {.mode = "symmetric"})), {int64, {11}, {-1, -1, 0, 2, 2, 0, -1, -1, 0, 2, 2}}},
      {OP(pad(i, 4, {.mode = "wrap"})), {int64, {11}, {-1, 2, 0, -1, 2, 0, -1, 2, 0, -1, 2}}},
      {OP(sliding_windows(v, 0, 2, {.stride = 2, .dilation = 2})),
       {float32, {2, 2}, {3, 4, 4, 0.5}}},
  });
}

TEST(Indexing, Sort) {
  expectResults({
      {OP(sort(flip(special))[slice(3, {})]), {float32, {3}, {2.5, inf, nan}}},
      {OP(sort(m, 0)), {float32, {2, 3}, {1, -2, -6, 4, 0, 3}}},
      {OP(argsort(r)), {int64, {6}, {3, 1, 4, 0, 2, 5}}},
      {OP(argsort(r, {.descending = true})), {int64, {6}, {0, 2, 5, 1, 4, 3}}},
      {OP(top_k(m, 2).first), {float32, {2, 2}, {3, 1, 4, 0}}},
      {OP(top_k(u, 2, {.largest = false}).second), {int64, {2}, {0, 1}}},
      {OP(median(m, 1)), {float32, {2}, {1, 0}}},
      {OP(median(r)), {float32, {}, {2}}},
      {OP(median(special)), {float32, {}, {nan}}},
      {OP(quantile(m, asarray({0.0, 0.75}), 1)), {float32, {2, 2}, {-2, -6, 2, 2}}},
      {OP(quantile(sort(special)[slice(5)], asarray({0.125, 0.875, 1.0}))),
       {float32, {3}, {-inf, inf, inf}}},
      {OP(searchsorted(sort(r), arange(-1, 5))), {int64, {6}, {0, 0, 1, 3, 3, 6}}},
      {OP(searchsorted(special, special, {.side = "right"})), {int64, {6}, {1, 3, 3, 4, 5, 6}}},
      {OP(searchsorted(v, 0, {.sorter = argsort(v)})), {int64, {}, {2}}},
      {OP(searchsorted(ravel(none), v)), {int64, {5}, {0, 0, 0, 0, 0}}},
      {OP(isin(m, r)), {bool_, {2, 3}, {1, 0, 1, 0, 1, 0}}},
      {OP(isin(special, special)), {bool_, {6}, {1, 1, 1, 1, 1, 0}}},
      {OP(unique_all(r).indices), {int64, {3}, {3, 1, 0}}},
      {OP(unique_counts(r).counts), {int64, {3}, {1, 2, 3}}},
      {OP(unique_inverse(b).inverse_indices), {int64, {2, 3}, {1, 0, 1, 0, 0, 1}}},
      {OP(unique_values(none)), {float32, {0}, {}}},
      {OP(unique_values(v[slice(2)] * nan)), {float32, {2}, {nan, nan}}},
      {OP(unique(stack({nan, v[0], nan}))), {float32, {2}, {3, nan}}},
  });
}

TEST(Indexing, Refuse) {
  expectRefusals<IndexError>({
      {OP(v[5]), "index: index 5 is out of range for axis 0 of the shape (5,)"},
      {OP(v[-6 * k]), "index -6 is out of range"},
      {OP(m[{-3 * k, slice(1, 2)}]), "index -3 is out of range"},
      {OP(m[i]), "2"},
      {OP(v[asarray({-1}).astype(uint64)]), "9223372036854775807"},
      {OP(v[{0, 0}]), "too many indices"},
      {OP(v[v]), "indices must be integers or booleans"},
      {OP(m.at[2 * k].set(0)), "at.set: index 2"},
      {OP(dynamic_slice(v, {3 * k}, {3})), "dynamic_slice"},
  });
  expectRefusals<ValueError>({
      {OP(v[slice({}, {}, 0)]), "step of a slice must not be 0"},
      {OP(m.at[0].set(v)), "cannot broadcast (5,) to (3,)"},
      {OP(reshape(m, {4, -1})), "cannot reshape (2, 3)"},
      {OP(concat({m, m.T()})), "tensor 0 has shape (2, 3) but tensor 1 has shape (3, 2)"},
      {OP(squeeze(m, 0)), "whose size is not 1"},
      {OP(split(v, 2)[0]), "does not split into 2 equal parts"},
      {OP(repeat(i, i)), "the count -1"},
      {OP(pad(none, 1, {.mode = "edge"})), "nothing to copy"},
      {OP(top_k(v, 6).first), "k is 6, but the axis has only 5"},
  });
  expectRefusals<TypeError>({
      {OP(i.at[0].set(0.5)), "cannot store"},
  });
}

TEST(Indexing, TracedWindowsAndMissingSizesStayStatic) {
  auto shapes = jit(
      [](Tensor x, Tensor start) {
        EXPECT_EQ(to_string(x[slice(2 * start, 2 * (start + 1))].shape()), "(2, 3, 4)");
        EXPECT_EQ(to_string(reshape(x, {x.size(0), -1}).shape()), "(?, 12)");
        return reshape(x, {x.size(0), -1});
      },
      {.input_specs = {Spec({"batch", 3, 4}), Spec({}, int64)}});
  expectArray(shapes(zeros({0, 3, 4}), asarray(0)), {float32, {0, 12}, {}});
}

TEST(Indexing, TracedWindowIsNeverCutShort) {
  auto window = jit([](Tensor x, Tensor start) { return x[slice(start, start + 3)]; });
  for (int start : {3, -1, -3, -6})
    EXPECT_THROW(window(samples().v, start), IndexError) << start;
}

} // namespace
} // namespace graphjit::test
