// The ops that programs are written in. Saved programs hold them, so they are add-only, except for
// those that are `Graph_Internal`.

include "dialect/ControlOps.td"
include "dialect/DataOps.td"
include "dialect/EffectOps.td"
include "dialect/ElementwiseOps.td"
include "dialect/IndexingOps.td"
include "dialect/MarkerOps.td"
include "dialect/RankOps.td"
include "dialect/ReductionOps.td"
include "dialect/ShapeOps.td"
