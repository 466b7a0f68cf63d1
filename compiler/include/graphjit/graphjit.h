// All of graphjit, and the one header whose name is promised. Nothing in a namespace `detail` is:
// see docs/compatibility.md.

#pragma once

#include <graphjit/asarray.h>
#include <graphjit/cancel.h>
#include <graphjit/checkpoint.h>
#include <graphjit/control.h>
#include <graphjit/data.h>
#include <graphjit/device_scope.h>
#include <graphjit/devices.h>
#include <graphjit/distributed.h>
#include <graphjit/effects.h>
#include <graphjit/graph.h>
#include <graphjit/image.h>
#include <graphjit/import.h>
#include <graphjit/io.h>
#include <graphjit/jit.h>
#include <graphjit/library.h>
#include <graphjit/linalg.h>
#include <graphjit/list.h>
#include <graphjit/nn.h>
#include <graphjit/ops.h>
#include <graphjit/optim.h>
#include <graphjit/output.h>
#include <graphjit/profile.h>
#include <graphjit/random.h>
#include <graphjit/saved.h>
#include <graphjit/spec.h>
#include <graphjit/strings.h>
#include <graphjit/summary.h>
#include <graphjit/tensor.h>
#include <graphjit/transforms.h>
#include <graphjit/tree.h>
#include <graphjit/variable.h>

namespace gj = graphjit;
