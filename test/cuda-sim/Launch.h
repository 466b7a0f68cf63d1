// One launch of a kernel while it runs.
//
// Blocks run one after another. A warp runs alone until it ends or reaches a barrier, and those of
// its lanes that are at the same instruction run together. Lanes that have parted take turns.
#pragma once

#include "Program.h"

namespace cudasim {

struct Warp {
  Row &operator[](uint32_t row) { return registers[row]; }

  /// Taken when the warp starts and given back when it ends.
  std::vector<Row> registers;
  std::vector<char> local;
  unsigned firstThread = 0;
  /// The next instruction of each lane that is not running.
  std::array<uint32_t, kLanes> next{};
  /// The lanes that have not exited, and those of them that wait for the warp or the block.
  Mask live = 0, atCollective = 0, atBarrier = 0;
  /// The lanes that have run in this slice of time, and those that let the others go first.
  Mask ran = 0, resting = 0;
  /// When its lanes last met at a barrier of the warp or the block.
  uint32_t met = 0;
};

using Dim3 = std::array<uint32_t, 3>;

struct LaunchPlan {
  const Kernel *kernel;
  int device;
  Dim3 grid, block;
  uint32_t dynamicSharedBytes;
  std::vector<char> parameters;
  /// Bit 0 reverses the order of the first block's warps, and bit 1 that of the blocks.
  unsigned order;
  /// Whether each block runs its warps in the other order than the one before.
  bool alternates;
};

class Launch {
public:
  Launch(LaunchPlan plan, Memory &memory);

  /// Runs about `budget` instructions, and takes them off it. Says whether the kernel has ended.
  bool run(int64_t &budget);

  /// A place in memory, with the history of its first byte if races are looked for there.
  struct Place {
    char *data;
    History *history;
  };
  /// Checks an access by one lane.
  Place locate(Warp &warp, unsigned lane, Space space, uint64_t address, unsigned bytes);
  /// Each fails if another thread's access to the element conflicts and no barrier lies between.
  void noteRead(History &history, const Warp &warp, unsigned lane);
  void noteWrite(History &history, const Warp &warp, unsigned lane, bool changes);

  /// Starts a new span of time, and returns it.
  static uint32_t tick() { return ++now; }

  /// After a fence, threads may pass data through global memory without a barrier.
  bool fenced = false;

private:
  void startBlock();
  void startWarp(Warp &warp);
  bool runWarp(Warp &warp, int64_t &budget);
  void runLanes(Warp &warp, Mask lanes, uint32_t at, uint32_t stop, int64_t &budget);
  void meet(Warp &warp, uint32_t at);
  bool releaseBarrier();
  bool races(History::Touch touch, const Warp &warp, unsigned thread) const;
  void merge(History::Touch &touch, const Warp &warp, unsigned thread) const;

  LaunchPlan plan;
  const Kernel &kernel;
  Memory &memory;
  uint64_t blocksStarted = 0;
  Dim3 blockId{};
  std::vector<Warp> warps;
  /// How many warps of the block have had their turn since the last barrier.
  size_t turn = 0;
  std::vector<std::vector<Row>> spareRegisters;
  std::vector<char> shared;
  std::vector<History> sharedHistory;

  static inline uint32_t now = 0;
  uint32_t launchStart = 0, blockStart = 0, lastBarrier = 0;
  /// What a fault is blamed on.
  const Instruction *current = nullptr;
  unsigned currentThread = 0;
};

} // namespace cudasim
