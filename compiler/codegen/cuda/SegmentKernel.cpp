#include "compiler/codegen/cuda/SegmentKernel.h"

#include "compiler/codegen/cuda/KernelProgram.h"

namespace mlir::graph::cuda {
namespace {

constexpr int64_t kLanesPerBlock = 128;
constexpr int64_t kMaxLaneBlocks = 1024;
/// For the lanes that run at once. Fewer do, if each needs more.
constexpr int64_t kBytesOfLanes = 64 << 20;
// A lane's first heap has this many bytes for each element of its widest step, and some to spare.
constexpr int64_t kHeapPerElement = 256;
constexpr int64_t kSpareHeap = 2048;
constexpr int64_t kHeapGrowth = 8;

/// With 512, a thread can still have 128 registers.
int64_t threadsFor(int64_t elements) {
  if (elements <= kMaxRepeatedElements)
    return 1;
  if (elements >= 8192)
    return 512;
  return std::clamp<int64_t>(static_cast<int64_t>(llvm::PowerOf2Ceil(elements)), kWarp, 256);
}

class SegmentLaunch {
public:
  SegmentLaunch(Emitter &e, Queue &queue, const Segment &segment, const BufferPlan &plan,
                StorageMap &storage)
      : e(e), queue(queue), segment(segment), plan(plan), storage(storage) {
    for (Operation *root : segment.ops)
      forEachStep(root, [&](Operation *op) { inside.insert(op); });
    for (Operation *root : segment.ops)
      forEachStep(root, [&](Operation *op) { survey(op); });
  }

  void emit() {
    e.setLoc(segment.ops.front()->getLoc());
    for (Operation *op : segment.ops)
      for (OpResult result : op->getResults())
        if (deviceOf(result))
          storage[result] = {elementOf(result), shapeOf(result), {}, slots.at(slotOf(result))};
    if (segment.lanes)
      launchLanes(cast<WhileOp>(segment.ops.front()));
    else
      launchBlock();
  }

private:
  void survey(Operation *op) {
    if (isa<SendOp>(op))
      return;
    for (Value input : inputsOf(op)) {
      Operation *maker = input.getDefiningOp();
      if (!inside.contains(maker ? maker : input.getParentBlock()->getParentOp()))
        inputs.insert(input);
    }
    for (Value result : llvm::make_filter_range(op->getResults(), needsSlot))
      if (!slots.contains(slotOf(result)))
        slots[slotOf(result)] = queue.frame.pointerOf(result);
  }

  /// Nothing in a segment changes a dynamic size.
  Ints shapeOf(OpResult result) const {
    if (typeOf(result).hasStaticShape())
      return Ints(typeOf(result).getShape());
    auto loop = dyn_cast<WhileOp>(result.getOwner());
    return storage.at(loop ? loop.getInits()[result.getResultNumber()] : tiedOperand(result)->get())
        .shape;
  }

  bool isUsedOutside(Value tensor) const {
    return llvm::any_of(tensor.getUsers(), [&](Operation *user) {
      return isa<SendOp>(user) ? isUsedOutside(user->getResult(0)) : !inside.contains(user);
    });
  }

  void launchBlock() {
    SmallVector<std::pair<Value, Storage>> outputs;
    SmallVector<Value> forHost;
    for (Operation *op : segment.ops) {
      for (Value result : op->getResults()) {
        if (!isSingle(result) || !isUsedOutside(result))
          continue;
        if (deviceOf(result))
          outputs.emplace_back(result, storage.at(result));
        else
          forHost.push_back(result);
      }
    }
    int64_t bytes = kAlignment * std::ssize(forHost);
    auto cellIn = [&](Value box, int64_t number) {
      Value tensor = forHost[number];
      return Storage{elementOf(tensor),
                     Ints(typeOf(tensor).getShape()),
                     {},
                     e.offset(box, e.getI8Type(), kAlignment * number)};
    };
    Value mailbox = forHost.empty() ? Value() : queue.scratch(bytes);
    for (int64_t number = 0; number < std::ssize(forHost); ++number)
      outputs.emplace_back(forHost[number], cellIn(mailbox, number));

    bool loops = llvm::any_of(inside, llvm::IsaPred<WhileOp>);
    queue.launchProgram(loops ? "loop" : "steps", 1, threadsFor(segment.widest),
                        [&](const Team &team) { begin(team).run(outputs); });
    queue.failures.expect(segment.sites);
    if (!mailbox)
      return;
    Value copy = e.stack(e.getI8Type(), bytes);
    queue.download(copy, mailbox, bytes);
    for (int64_t number = 0; number < std::ssize(forHost); ++number) {
      Storage cell = cellIn(copy, number);
      storage[forHost[number]] = {cell.element, cell.shape, loadWhole(e, cell)};
    }
  }

  /// The lanes that run at once, and the scratch memory in which each has a share: for its buffers
  /// if it takes a block, and then for its heap.
  struct Crew {
    Int blocks;
    Int heapBytes;
    Int shareBytes;
    /// Begins with the word that tells of a heap that was too small.
    Value scratch;
  };

  int64_t threadsOfLane() const {
    return segment.lanes->isByThreads ? 1 : std::max(threadsFor(segment.widest), kWarp);
  }

  Crew hire(Int count, Int heapBytes) {
    const LaneLoop &lanes = *segment.lanes;
    int64_t perBlock = lanes.isByThreads ? kLanesPerBlock : 1;
    Crew crew{e.ceilDiv(count, perBlock), heapBytes,
              e.add(heapBytes, lanes.isByThreads ? 0 : lanes.bytes)};
    if (crew.shareBytes.is(0))
      return crew;
    Int affordable = e.max(e.div(kBytesOfLanes / perBlock, crew.shareBytes), 1);
    crew.blocks = e.min(crew.blocks, e.min(affordable, kMaxLaneBlocks));
    Int shares = e.min(e.mul(crew.blocks, perBlock), count);
    crew.scratch = queue.scratch(e.add(e.mul(shares, crew.shareBytes), kAlignment));
    return crew;
  }

  Team teamOfLane(const Team &grid) const {
    return segment.lanes->isByThreads ? Team() : grid.blockAlone();
  }

  /// The number of that team.
  Int seatIn(const Team &grid) {
    return segment.lanes->isByThreads ? e.add(e.mul(grid.block, grid.threads), grid.thread)
                                      : grid.block;
  }

  KernelProgram beginLanes(const Team &grid, const Crew &crew) {
    const LaneLoop &lanes = *segment.lanes;
    KernelProgram program = begin(teamOfLane(grid));
    Int seat = seatIn(grid);
    auto inShare = [&](int64_t offset) {
      return e.offset(crew.scratch, e.getI8Type(),
                      e.add(e.mul(seat, crew.shareBytes), kAlignment + offset));
    };
    program.setBuffers(lanes, lanes.isByThreads || lanes.bytes == 0 ? Value() : inShare(0));
    if (lanes.hasCells)
      program.setHeap(lanes, inShare(lanes.isByThreads ? 0 : lanes.bytes), crew.heapBytes,
                      crew.scratch);
    return program;
  }

  /// A lane reads nothing that any lane writes, so running it again changes nothing. That is how a
  /// heap grows, and how the lowest lane that has failed gets to report it.
  void launchLanes(WhileOp map) {
    const LaneLoop &lanes = *segment.lanes;
    Int count = e.max(Shapes(e, storage).scalar(lanes.count), 0);
    storage[map.getResult(0)] = {e.getI64Type(), {}, e.valueOf(count)};
    if (count.is(0))
      return;

    auto attempt = [&](const Crew &crew) {
      int64_t threads = lanes.isByThreads ? kLanesPerBlock : threadsOfLane();
      // Endless lanes could otherwise fill the GPU, and keep out a lower one that would fail.
      Value counter = lanes.hasChecks && lanes.poll ? queue.failures.newCounter() : Value();
      queue.launchProgram("lanes", crew.blocks, threads, [&](const Team &grid) {
        KernelProgram program = beginLanes(grid, crew);
        auto lane = [&](Int number) { program.runLane(map, number, !lanes.hasChecks); };
        if (counter)
          onlyIf(e, e.less(seatIn(grid), count),
                 [&] { teamOfLane(grid).drawEach(e, counter, count, lane); });
        else if (lanes.isByThreads)
          grid.forEach(e, count, lane);
        else
          grid.forEachByBlock(e, count, lane);
      });
    };
    Crew crew;
    if (lanes.hasCells)
      crew = growHeaps(count, attempt);
    else
      attempt(crew = hire(count, 0));

    if (lanes.hasChecks)
      queue.launchProgram("failed_lane", 1, threadsOfLane(), [&](const Team &grid) {
        Value number = queue.failures.nominee();
        returnIf(e, e.less(number, 0));
        beginLanes(grid, crew).runLane(map, number, /*reports=*/true);
      });
    queue.failures.expect(segment.sites);
  }

  /// Repeats `attempt` until no lane has outgrown its heap.
  Crew growHeaps(Int count, function_ref<void(const Crew &)> attempt) {
    Block *again = e.newBlock(e.getI64Type());
    e.branch(again, e.valueOf(kHeapPerElement * segment.widest + kSpareHeap));
    e.enter(again);
    Value heapBytes = again->getArgument(0);
    Crew crew = hire(count, heapBytes);
    Type word = e.getI32Type();
    queue.frame.leaveOnError(queue.runtime.clear(queue.device, crew.scratch, 4));
    attempt(crew);
    Value wasTooSmall = e.stack(word);
    queue.download(wasTooSmall, crew.scratch, 4);
    Block *done = e.newBlock();
    e.branchUnlikely(e.isNotZero(e.load(word, wasTooSmall)), again, done,
                     e.valueOf(e.mul(heapBytes, kHeapGrowth)));
    e.enter(done);
    return crew;
  }

  KernelProgram begin(const Team &team) {
    if (segment.sites.empty())
      queue.failures.returnIfAny();
    else
      queue.failures.returnIfAny(team);
    KernelProgram program(e, team, segment, plan, queue.failures, slots);
    program.import(inputs.getArrayRef(), storage);
    return program;
  }

  Emitter &e;
  Queue &queue;
  const Segment &segment;
  const BufferPlan &plan;
  StorageMap &storage;
  DenseSet<Operation *> inside;
  SetVector<Value> inputs;
  DenseMap<int64_t, Value> slots;
};

} // namespace

void launchSegment(Emitter &e, Queue &queue, const Segment &segment, const BufferPlan &plan,
                   StorageMap &storage) {
  SegmentLaunch(e, queue, segment, plan, storage).emit();
}

} // namespace mlir::graph::cuda
