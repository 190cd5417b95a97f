#include "kernels/gemm/driver.h"

#include "kernels/gemm/trial.h"
#include "runtime/parallel.h"

namespace kestrel::gemm {
namespace {

// A tile's rows stay in the first-level cache while panels stream past. This many floats of panels
// stay in the second, which has 256 KB or more.
constexpr int64_t kGroupFloats = 48 << 10;
// What it costs to enter a block, and to finish a column of a row.
constexpr int kBlockCycles = 2000;
constexpr int kProductsPerFinish = 8;
constexpr int kCyclesWorthATrial = 20'000;
// A large filter has many blocks, each of many segments.
constexpr int64_t kMostKeptSegments = 1 << 16;

}  // namespace

KESTREL_COLD Driver::Driver(std::vector<Block> blocks, const Panels& panels, Scratch& scratch)
    : blocks_(std::move(blocks)), panels_(panels) {
  int64_t total = 0;
  int most = 0;
  for (const Block& block : blocks_) {
    const int count = most_segments(block.terms, panels.depth());
    total += count;
    most = std::max(most, count);
  }
  if (total > std::max<int64_t>(kMostKeptSegments, most)) {
    listed_segments_ = scratch.reserve<Segment>(most, thread_count());
  } else {
    segments_.resize(total);
    Segment* to = segments_.data();
    for (Block& block : blocks_) {
      to += block.segments = list_segments(block.terms, block.right_row, panels.depth(), to);
    }
  }
  divide_work();
}

int64_t Driver::table_bytes() const {
  return int64_t{std::span(blocks_).size_bytes()} + std::span(segments_).size_bytes();
}

// A task is a band of the result and a group of panels. A band is the same fraction of every
// block, so it covers neighbouring pixels, and all bands cost the same.
KESTREL_COLD void Driver::divide_work() {
  int rows = 0;
  int most_rows = 0;
  for (const Block& block : blocks_) {
    const int count = block.rows.iterations();
    cycles_ += int64_t{std::max(count, kTileRows)} *
               (block.terms.iterations() + kProductsPerFinish) * std::max(panels_.columns(), 2) /
               kProductsPerCycle;
    rows += count;
    most_rows = std::max(most_rows, count);
  }

  // Where the weights outweigh the rows, each thread reads only its share of the weights.
  const int threads = threads_for(cycles_);
  groups_ = static_cast<int>((panels_.floats() + kGroupFloats - 1) / kGroupFloats);
  // A row or two read each weight once whatever the groups, and their tiles take several panels.
  if (rows <= 2) groups_ = std::min(groups_, ceil_div(panels_.count(), 16));
  if (rows < panels_.columns()) groups_ = round_up(groups_, threads);
  groups_ = std::min(groups_, panels_.most_groups());
  const int64_t bands =
      std::clamp<int64_t>(cycles_ / groups_ / (int64_t{kBlockCycles} * std::ssize(blocks_)), 1,
                          ceil_div(most_rows, kTileRows));
  // Threads take consecutive tasks, so they part along whichever comes first.
  const int shares = rows < panels_.columns() || bands < threads ? 1 : threads;
  bands_per_share_ = ceil_div(static_cast<int>(bands), shares);
  bands_ = bands_per_share_ * shares;
}

void Driver::run(const Operands& operands, const float* left, const float* packed,
                 const Epilogue& epilogue, float* out, const uint8_t* marks) const {
  const auto run_task = [&](int group, Range band, int thread) {
    const Segment* kept = segments_.data();
    for (const Block& block : blocks_) {
      std::span segments(kept, block.segments);
      kept += segments.size();
      const int count = block.rows.iterations();
      const auto row_at = [&](int64_t i) {
        const int64_t tile = (ceil_div(count, kTileRows) * i + bands_ / 2) / bands_;
        return std::min(count, static_cast<int>(tile) * kTileRows);
      };
      const Range iterations{row_at(band.begin), row_at(band.end)};
      if (iterations.size() == 0) continue;
      if (segments_.empty()) {
        Segment* const listed = listed_segments_.in(operands, thread);
        segments = {listed,
                    listed + list_segments(block.terms, block.right_row, panels_.depth(), listed)};
      }
      const Pass pass{segments,          block.right_row,
                      {packed, panels_}, panels_.group(group, groups_),
                      epilogue,          out};
      const float* const first = left + block.left_offset;
      if (marks == nullptr) {
        multiply_rows(pass, first, block.first_pixel, block.rows, iterations);
      } else {
        multiply_marked_rows(pass, first, block.first_pixel, block.rows, iterations, marks);
      }
    }
  };
  if (cycles_ >= kCyclesWorthATrial) has_multiplied.store(true, std::memory_order_relaxed);
  const int tasks = groups_ * bands_;
  parallel_for(tasks, cycles_ / tasks, [&](int begin, int end, int thread) {
    while (begin < end) {
      const int line = begin / bands_per_share_;
      const int count = std::min(end, (line + 1) * bands_per_share_) - begin;
      const int band = line / groups_ * bands_per_share_ + begin % bands_per_share_;
      run_task(line % groups_, {band, band + count}, thread);
      begin += count;
    }
  });
}

}  // namespace kestrel::gemm
