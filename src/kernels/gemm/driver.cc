#include "kernels/gemm/driver.h"

#include "runtime/buffer.h"
#include "runtime/parallel.h"

namespace kestrel::gemm {
namespace {

// A tile's rows stay in the first-level cache while panels stream past. This many floats of panels
// stay in the second, which has 256 KB or more.
constexpr int64_t kGroupFloats = 48 << 10;
// What it costs to enter a block, and to finish a column of a row.
constexpr int kBlockCycles = 2000;
constexpr int kProductsPerFinish = 8;

// Takes the run of terms that is contiguous on both sides out of `terms`, and returns its length.
int take_segment(Nest<2, 4>& terms) {
  const bool contiguous = terms.depth() > 0 && terms[terms.depth() - 1].strides == std::array{1, 1};
  return contiguous ? terms.take_innermost().count : 1;
}

std::span<const Gap> list_gaps(const Nest<2, 4>& segments, int length, Gap* gaps) {
  const int count = segments.iterations() - 1;
  std::array start{0, 0};
  for (int i = 0; i < count; ++i) {
    const auto next = segments.offsets(i + 1);
    gaps[i] = {next[0] - start[0] - length, next[1] - start[1] - length};
    start = next;
  }
  return {gaps, static_cast<size_t>(count)};
}

}  // namespace

// A task is a band of the result and a group of panels. A band is the same fraction of every
// block, so it covers neighbouring pixels, and all bands cost the same.
void multiply(const float* left, std::span<const Block> blocks, const PackedMatrix& right,
              const Epilogue& epilogue, float* out) {
  const Panels& panels = right.panels;
  int64_t cycles = 0;
  int rows = 0;
  int most_rows = 0;
  int most_segments = 0;
  for (const Block& block : blocks) {
    const int count = block.rows.iterations();
    auto terms = block.terms;
    cycles += int64_t{std::max(count, kTileRows)} * (terms.iterations() + kProductsPerFinish) *
              std::max(panels.columns(), 2) / kProductsPerCycle;
    take_segment(terms);
    rows += count;
    most_rows = std::max(most_rows, count);
    most_segments = std::max(most_segments, terms.iterations());
  }

  // Where the weights outweigh the rows, each thread reads only its share of the weights.
  const int threads = threads_for(cycles);
  int groups = static_cast<int>((panels.floats() + kGroupFloats - 1) / kGroupFloats);
  if (rows < panels.columns()) groups = round_up(groups, threads);
  groups = std::min(groups, panels.most_groups());
  const int64_t bands = std::clamp<int64_t>(cycles / groups / (kBlockCycles * std::ssize(blocks)),
                                            1, ceil_div(most_rows, kTileRows));
  // Threads take consecutive tasks, so they part along whichever comes first.
  const int shares = rows < panels.columns() || bands < threads ? 1 : threads;
  const int share_bands = ceil_div(static_cast<int>(bands), shares);
  const int band_count = share_bands * shares;

  const int64_t scratch_step = most_segments + 8;
  const Buffer scratch = Buffer::of<Gap>(scratch_step * thread_count());
  const auto run = [&](int group, Range band, int thread) {
    for (const Block& block : blocks) {
      const int count = block.rows.iterations();
      const auto row_at = [&](int64_t i) {
        const int64_t tile = (ceil_div(count, kTileRows) * i + band_count / 2) / band_count;
        return std::min(count, static_cast<int>(tile) * kTileRows);
      };
      const Range iterations{row_at(band.begin), row_at(band.end)};
      if (iterations.size() == 0) continue;
      auto segments = block.terms;
      const int length = take_segment(segments);
      const Pass pass{length,
                      list_gaps(segments, length, scratch.as<Gap>() + thread * scratch_step),
                      block.right_row,
                      right,
                      panels.group(group, groups),
                      epilogue,
                      out};
      multiply_rows(pass, left + block.left_offset, block.first_pixel, block.rows, iterations);
    }
  };
  const int tasks = groups * band_count;
  parallel_for(tasks, cycles / tasks, [&](int begin, int end, int thread) {
    while (begin < end) {
      const int line = begin / share_bands;
      const int count = std::min(end, (line + 1) * share_bands) - begin;
      const int band = line / groups * share_bands + begin % share_bands;
      run(line % groups, {band, band + count}, thread);
      begin += count;
    }
  });
}

}  // namespace kestrel::gemm
