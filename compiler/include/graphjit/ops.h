// The functions on tensors: those of the Array API standard, with NumPy's spellings too.

#pragma once

#include <graphjit/ops/creation.h>
#include <graphjit/ops/elementwise.h>
#include <graphjit/ops/indexing.h>
#include <graphjit/ops/manipulation.h>
#include <graphjit/ops/products.h>
#include <graphjit/ops/reductions.h>
#include <graphjit/ops/sorting.h>
#include <graphjit/ops/statistics.h>
#include <graphjit/ops/types.h>
