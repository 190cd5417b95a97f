#include "reliability/episode.h"

#include <atomic>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "graph/run/engine.h"
#include "ops/settings.h"
#include "reliability/recipes.h"

namespace kestrel::test {
namespace {

constexpr int kRecipes = 12;

// A real thread that takes on whatever is left in the background, while the caller goes on.
class Leader {
 public:
  explicit Leader(bool is_present) {
    if (!is_present) return;
    thread_ = std::thread([this] {
      for (; !has_ended_; std::this_thread::sleep_for(std::chrono::microseconds(20))) {
        const std::lock_guard lock(gate);
        kestrel_threads_advance();
      }
    });
  }
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;
  ~Leader() {
    has_ended_ = true;
    if (thread_.joinable()) thread_.join();
  }

  // It does not lead while another holds this.
  std::mutex gate;

 private:
  std::atomic<bool> has_ended_ = false;
  std::thread thread_;
};

// Most intermediates are released before anything is read, as they must be for ops to fuse.
void cook(Session& s, const Recipe& recipe) {
  const size_t older = s.handles().size();
  kestrel_tensor result = 0;
  try {
    result = recipe.make(s).handle;
  } catch (const Refusal&) {
    result = 0;
  }
  const std::vector<kestrel_tensor> handles = s.handles();
  const int keep_one_in = s.dice.pick({2, 8, 100});
  for (const kestrel_tensor handle : std::span(handles).subspan(older)) {
    if (handle == result || s.dice.one_in(keep_one_in)) continue;
    if (s.dice.one_in(keep_one_in)) s.read(handle);
    s.release(handle);
  }
}

// Only kestrel_compute_some tells how far a leader has come, so it never meets a run that one has
// had. An episode then goes the same way with a leader as without.
void leave_to(Leader& leader, Session& s, const Operand& x) {
  engine().background.finish();
  const std::lock_guard lock(leader.gate);
  s.control(ABI(compute_some), {x, s.dice.pick({0.0, 1e-9})});
}

// `leader` is null unless the episode is a race.
void meddle(Session& s, Leader* leader) {
  const std::vector<kestrel_tensor> handles = s.handles();
  if (handles.empty()) return;
  const Operand x = s.operand(s.dice.among(handles));
  if (s.dice.one_in(3)) s.read(handles.back());
  if (s.dice.one_in(6)) s.order(ABI(compute), {x});
  // The shortest slice does one step, so that two runs agree on where the work stands.
  while (leader == nullptr && s.dice.one_in(3)) {
    s.control(ABI(compute_some), {x, s.dice.pick({0.0, 1e-9, 1e-9, -1.0})});
  }
  if (leader != nullptr && s.dice.flip()) leave_to(*leader, s, s.operand(handles.back()));
  if (s.dice.one_in(40)) s.control(ABI(drop_caches), {});
  if (leader == nullptr && s.dice.one_in(12)) s.control(ABI(threads_advance), {});
  if (s.dice.one_in(6)) s.order(ABI(describe), {x});
  if (s.dice.one_in(30)) s.order(ABI(compute_all), {});
  if (s.dice.one_in(60)) s.order(ABI(threads_use), {s.dice.between(1, 3)});
  if (s.dice.one_in(200)) s.order(ABI(threads_stop), {});
  if (s.dice.flip()) s.release(x.handle);
}

void play(Session& s, Leader* leader) {
  s.order(ABI(threads_use), {s.dice.pick({1, 1, 2})});
  s.order(ABI(winograd_use), {!s.dice.one_in(8)});
  settings.packs_uploads_in_place = s.dice.flip();
  s.order(ABI(tiles_use), {Code{s.dice.flip() ? KESTREL_TILES_NARROW : KESTREL_TILES_WIDE}});
  for (int i = 0; i < kRecipes; ++i) {
    const std::span recipes = s.dice.one_in(10)  ? watching_recipes()
                              : s.dice.one_in(4) ? window_recipes()
                              : s.dice.one_in(3) ? layout_recipes()
                                                 : array_recipes();
    cook(s, s.dice.among(recipes));
    s.drop_large_tensors();
    meddle(s, leader);
  }
  for (std::vector handles = s.handles(); !handles.empty(); handles.pop_back()) {
    s.read(handles.back());
    if (s.dice.flip()) s.release(handles.back());
  }
}

}  // namespace

// AddressSanitizer does not see a read of memory that was never written, or a race. Either one
// shows as a difference between two runs on heaps that hold different junk, of which only the first
// may have a leader.
void run_episode(uint64_t number, Coverage& coverage, bool trace) {
  const auto digest_with = [&](uint8_t junk) {
    const HeapRules heap{.junk = junk,
                         .grants = number % 4 == 0 ? static_cast<int>(number % 97) : -1,
                         .stays_full = number % 8 == 0};
    // The fuzzer's tensors are small, and would never be left under way.
    const int64_t little_work = std::exchange(engine().little_work, 0);
    const bool is_race = number % 3 == 1;
    Leader leader(is_race && junk == 0xff);
    const auto work = [&](Session& s) { play(s, is_race ? &leader : nullptr); };
    const uint64_t digest = Session::run({number, heap, true, trace}, coverage, work).digest;
    engine().little_work = little_work;
    settings.packs_uploads_in_place = false;
    kestrel_winograd_use(true);
    kestrel_tiles_use(KESTREL_TILES_AUTO);
    return digest;
  };
  // As floats, these are NaN and a number that wins every maximum.
  const uint64_t first = digest_with(0xff);
  if (digest_with(0x7e) != first) throw std::runtime_error("Two runs gave different results.");
}

}  // namespace kestrel::test
