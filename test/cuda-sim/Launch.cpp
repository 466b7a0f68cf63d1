// Control flow, and the instructions with which threads cooperate.

#include "Launch.h"

#include "Decode.h"

#include <bit>
#include <utility>

namespace cudasim {
namespace {

Mask lanesWhere(const Row &predicate) {
  Mask mask = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane)
    mask |= Mask(predicate[lane] & 1) << lane;
  return mask;
}

void assign(Row &row, const Row &values, Mask mask) {
  if (mask == ~0u)
    row = values;
  else
    forLanes(mask, [&](unsigned lane) { row[lane] = values[lane]; });
}

/// A collective's operand that names the lanes which take part.
const Row &members(Warp &warp, const Instruction &in) { return warp[in.rows[in.count]]; }

enum Shuffle : uint8_t { kUp, kDown, kButterfly, kIndexed };

/// Its operands are the result, whether that was in range, the value, a lane, a bound, the members.
void shuffle(Launch &, Warp &warp, const Instruction &in, Mask mask) {
  Row result, inRange;
  forLanes(mask, [&](int lane) {
    int b = warp[in.rows[3]][lane] & 31, c = int(warp[in.rows[4]][lane]);
    int segment = c >> 8 & 31, first = lane & segment, bound = first | (c & 31 & ~segment);
    int source = in.mode == kUp          ? lane - b
                 : in.mode == kDown      ? lane + b
                 : in.mode == kButterfly ? lane ^ b
                                         : first | (b & ~segment);
    inRange[lane] = in.mode == kUp ? source >= bound : source <= bound;
    if (!inRange[lane])
      source = lane;
    bool takesPart = (mask & members(warp, in)[lane]) >> source & 1;
    result[lane] = takesPart ? warp[in.rows[2]][source] : kPoison;
  });
  assign(warp[in.rows[0]], result, mask);
  assign(warp[in.rows[1]], inRange, mask);
}

enum Vote : uint8_t { kAll, kAny, kUniform, kBallot };

void vote(Launch &, Warp &warp, const Instruction &in, Mask mask) {
  Mask ayes = lanesWhere(warp[in.rows[1]]);
  forLanes(mask, [&](unsigned lane) {
    Mask voters = mask & members(warp, in)[lane], votes = ayes & voters;
    bool all = votes == voters, any = votes != 0;
    warp[in.rows[0]][lane] = in.mode == kAll       ? all
                             : in.mode == kAny     ? any
                             : in.mode == kUniform ? all || !any
                                                   : votes;
  });
}

/// What a barrier gives each thread.
enum Tally : uint8_t { kNothing, kEvery, kSome, kCount };

unsigned decodeBarrier(Opcode &op, Instruction &in) {
  if (op.take("warp")) {
    op.take("sync");
    in.flow = Flow::Collective;
    in.count = 0;
    in.effect = [](Launch &, Warp &warp, const Instruction &, Mask) { warp.met = Launch::tick(); };
    return 1;
  }
  op.take("cta");
  op.take("aligned");
  in.flow = Flow::Barrier;
  if (op.take("sync"))
    return 1;
  in.mode = op.takeOneOf({"and", "or", "popc"}) + 1;
  op.takeType();
  return op.take("red") && in.mode != kNothing ? 3 : 0;
}

} // namespace

unsigned decodeCooperation(Opcode &op, Instruction &in) {
  if (op.name == "bar" || op.name == "barrier")
    return decodeBarrier(op, in);
  if (op.name == "activemask") {
    op.takeType();
    in.compute = [](Row &__restrict out, const Sources &s) { out.fill(s.active); };
    return 1;
  }
  bool shuffles = op.name == "shfl";
  if (!shuffles && op.name != "vote")
    return 0;
  int mode = shuffles ? op.takeOneOf({"up", "down", "bfly", "idx"})
                      : op.takeOneOf({"all", "any", "uni", "ballot"});
  if (mode < 0 || !op.take("sync"))
    fail(Status::InvalidPtx, "unknown instruction");
  op.takeType();
  in.flow = Flow::Collective;
  in.mode = mode;
  in.effect = shuffles ? shuffle : vote;
  in.count = shuffles ? 5 : 2;
  if (!shuffles || op.results == 2)
    return in.count + 1;
  in.rows = {in.rows[0], kSink, in.rows[1], in.rows[2], in.rows[3], in.rows[4]};
  return 5;
}

Launch::Launch(LaunchPlan plan, Memory &memory)
    : plan(std::move(plan)), kernel(*this->plan.kernel), memory(memory) {}

void Launch::startBlock() {
  const auto [width, height, depth] = plan.grid;
  uint64_t number = blocksStarted++;
  if (number == 0) {
    launchStart = tick();
    shared.resize(kernel.sharedBytes + plan.dynamicSharedBytes);
    warps.resize((plan.block[0] * plan.block[1] * plan.block[2] + kLanes - 1) / kLanes);
  } else if (plan.alternates) {
    plan.order ^= 1;
  }
  if (plan.order & 2)
    number = uint64_t(width) * height * depth - 1 - number;
  blockId = {uint32_t(number % width), uint32_t(number / width % height),
             uint32_t(number / width / height)};
  blockStart = lastBarrier = tick();
  poison(shared.data(), shared.size());
  sharedHistory.assign(shared.size(), {});
  unsigned threads = plan.block[0] * plan.block[1] * plan.block[2], first = 0;
  for (Warp &warp : warps) {
    warp.firstThread = first;
    warp.live = threads - first >= kLanes ? ~0u : (1u << (threads - first)) - 1;
    warp.next.fill(0);
    warp.ran = warp.resting = 0;
    warp.met = blockStart;
    first += kLanes;
  }
  turn = 0;
}

void Launch::startWarp(Warp &warp) {
  if (spareRegisters.empty()) {
    Row poisoned;
    poisoned.fill(kPoison);
    warp.registers.assign(kernel.rows, poisoned);
    for (auto [value, row] : kernel.constants)
      warp[row].fill(value);
  } else {
    warp.registers = std::move(spareRegisters.back());
    spareRegisters.pop_back();
  }
  for (unsigned axis = 0; axis < 3; ++axis) {
    warp[kBlockSize + axis].fill(plan.block[axis]);
    warp[kBlockId + axis].fill(blockId[axis]);
    warp[kGridSize + axis].fill(plan.grid[axis]);
  }
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    unsigned thread = warp.firstThread + lane, row = thread / plan.block[0];
    warp[kLaneId][lane] = lane;
    warp[kThreadId][lane] = thread % plan.block[0];
    warp[kThreadId + 1][lane] = row % plan.block[1];
    warp[kThreadId + 2][lane] = row / plan.block[1];
  }
  warp.local.resize(size_t(kernel.localBytes) * kLanes);
  poison(warp.local.data(), warp.local.size());
}

/// Carries out the collective at `at`, if all the lanes that it names are there.
void Launch::meet(Warp &warp, uint32_t at) {
  const Instruction &in = kernel.code[at];
  Mask here = 0, named = 0;
  forLanes(warp.atCollective, [&](unsigned lane) {
    if (warp.next[lane] != at)
      return;
    here |= 1u << lane;
    named |= members(warp, in)[lane];
    if (!(members(warp, in)[lane] >> lane & 1))
      fail(Status::LaunchFailed, "lane %u is not among the members that it names", lane);
  });
  if (named & warp.live & ~here)
    return;
  in.effect(*this, warp, in, here);
  warp.atCollective &= ~here;
  forLanes(here, [&](unsigned lane) { ++warp.next[lane]; });
}

/// Runs `lanes` from `at` until they part, wait or end, or get as far as the lanes at `stop`.
void Launch::runLanes(Warp &warp, Mask lanes, uint32_t at, uint32_t stop, int64_t &budget) {
  const Instruction *code = kernel.code.data();
  auto leaveAt = [&](Mask mask, uint32_t next) {
    forLanes(mask, [&](unsigned lane) { warp.next[lane] = next; });
  };
  while (at < stop && budget > 0) {
    --budget;
    const Instruction &in = *(current = &code[at]);
    Mask mask = lanes;
    if (in.guard != kSink)
      mask &= in.guardNegated ? ~lanesWhere(warp[in.guard]) : lanesWhere(warp[in.guard]);
    if (mask == 0) {
      ++at;
    } else if (in.flow == Flow::Compute) {
      Row result;
      in.compute(result, {in, warp[in.rows[1]], warp[in.rows[2]], warp[in.rows[3]],
                          warp[in.rows[4]], mask});
      assign(warp[in.rows[0]], result, mask);
      ++at;
    } else if (in.flow == Flow::Effect) {
      in.effect(*this, warp, in, mask);
      ++at;
    } else if (in.flow == Flow::Branch && mask == lanes) {
      at = in.offset;
    } else {
      leaveAt(lanes & ~mask, at + 1);
      leaveAt(mask, in.flow == Flow::Branch ? in.offset : at);
      if (in.flow == Flow::Switch) {
        const std::vector<uint32_t> &table = kernel.tables[in.offset];
        forLanes(mask, [&](unsigned lane) {
          auto index = uint32_t(warp[in.rows[0]][lane]);
          if (index >= table.size())
            fail(Status::LaunchFailed, "there is no target %u", index);
          warp.next[lane] = table[index];
        });
      } else if (in.flow == Flow::Barrier) {
        warp.atBarrier |= mask;
      } else if (in.flow == Flow::Collective) {
        warp.atCollective |= mask;
        meet(warp, at);
      } else if (in.flow == Flow::Exit) {
        warp.live &= ~mask;
        // Lanes that waited for these look again.
        warp.atCollective = 0;
      }
      return;
    }
  }
  leaveAt(lanes, at);
}

/// Says whether every lane has ended or is at a barrier. The lanes that are furthest behind go
/// first, which brings those that parted together again. But as on hardware since Volta, lanes that
/// spin do not hold up the others for ever.
bool Launch::runWarp(Warp &warp, int64_t &budget) {
  if (warp.live && warp.registers.empty())
    startWarp(warp);
  while (Mask ready = warp.live & ~warp.atBarrier & ~warp.atCollective) {
    if (budget <= 0) {
      warp.resting |= std::exchange(warp.ran, 0);
      return false;
    }
    if (!(ready & ~warp.resting))
      warp.resting = 0;
    ready &= ~warp.resting;
    uint32_t first = ~0u, second = ~0u;
    Mask lanes = 0;
    forLanes(ready, [&](unsigned lane) {
      uint32_t next = warp.next[lane];
      if (next < first)
        second = std::exchange(first, next), lanes = 0;
      if (next == first)
        lanes |= 1u << lane;
      else
        second = std::min(second, next);
    });
    currentThread = warp.firstThread + std::countr_zero(lanes);
    warp.ran |= lanes;
    runLanes(warp, lanes, first, second, budget);
  }
  if (warp.atCollective) {
    unsigned lane = std::countr_zero(warp.atCollective);
    current = &kernel.code[warp.next[lane]];
    currentThread = warp.firstThread + lane;
    fail(Status::LaunchFailed, "divergence: some of the lanes that it names never get here");
  }
  if (!warp.live && !warp.registers.empty())
    spareRegisters.push_back(std::exchange(warp.registers, {}));
  return true;
}

/// Lets the block past the barrier at which it waits. Says whether there was one.
bool Launch::releaseBarrier() {
  unsigned threads = plan.block[0] * plan.block[1] * plan.block[2], arrived = 0, ayes = 0;
  const Instruction *barrier = nullptr;
  for (Warp &warp : warps)
    forLanes(warp.atBarrier, [&](unsigned lane) {
      if (!barrier) {
        current = barrier = &kernel.code[warp.next[lane]];
        currentThread = warp.firstThread + lane;
      }
      arrived += barrier == &kernel.code[warp.next[lane]];
      ayes += warp[barrier->rows[2]][lane] & 1;
    });
  if (!barrier)
    return false;
  if (arrived != threads)
    fail(Status::LaunchFailed, "divergence: only %u of %u threads reach this barrier", arrived,
         threads);
  lastBarrier = tick();
  for (Warp &warp : warps) {
    if (barrier->mode != kNothing)
      warp[barrier->rows[0]].fill(barrier->mode == kEvery  ? ayes == threads
                                  : barrier->mode == kSome ? ayes != 0
                                                           : ayes);
    warp.atBarrier = 0;
    warp.met = lastBarrier;
    for (uint32_t &next : warp.next)
      ++next;
  }
  turn = 0;
  return true;
}

bool Launch::run(int64_t &budget) try {
  uint64_t blocks = uint64_t(plan.grid[0]) * plan.grid[1] * plan.grid[2];
  for (;;) {
    for (; turn < warps.size(); ++turn)
      if (!runWarp(warps[plan.order & 1 ? warps.size() - 1 - turn : turn], budget))
        return false;
    if (releaseBarrier())
      continue;
    if (blocksStarted == blocks)
      return true;
    startBlock();
  }
} catch (const Fault &fault) {
  fail(fault.status, "%s: kernel %s, block (%u, %u, %u), thread %u, at `%.*s`",
       fault.message.c_str(), kernel.name.c_str(), blockId[0], blockId[1], blockId[2],
       currentThread, int(current->text.size()), current->text.data());
}

} // namespace cudasim
