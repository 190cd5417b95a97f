// Runs random sequences of calls of kestrel.h, and then damaged model files, until the time is up.
// See docs/testing.md.
#include <sanitizer/common_interface_defs.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <thread>

#include "reliability/episode.h"
#include "reliability/model_trial.h"

namespace {

using namespace kestrel::test;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kHang = 60s;

struct Options {
  uint64_t seed = 1;
  uint64_t seconds = 60;
  uint64_t files_percent = 50;  // of the time
  std::optional<uint64_t> episode;
  std::optional<uint64_t> file;
};

// The number of the episode, or of the file.
std::atomic<uint64_t> episode = 0;
std::atomic<bool> is_at_files = false;
std::atomic<bool> finished = false;

std::optional<Options> parse(int count, char** words) {
  Options options;
  for (int i = 1; i < count; i += 2) {
    const std::string_view name = words[i];
    char* end = nullptr;
    const uint64_t value = i + 1 < count ? std::strtoull(words[i + 1], &end, 10) : 0;
    if (end == nullptr || end == words[i + 1] || *end != '\0') return std::nullopt;
    if (name == "--seed") {
      options.seed = value;
    } else if (name == "--seconds") {
      options.seconds = value;
    } else if (name == "--episode") {
      options.episode = value;
    } else if (name == "--file") {
      options.file = value;
    } else if (name == "--files-percent" && value <= 100) {
      options.files_percent = value;
    } else {
      return std::nullopt;
    }
  }
  return options;
}

void print_replay() {
  std::fprintf(stderr, "To see it: npm run fuzz -- --%s %llu\n", is_at_files ? "file" : "episode",
               episode.load());
}

[[noreturn]] void report(const char* finding) {
  std::fprintf(stderr, "Finding: %s\n", finding);
  print_replay();
  std::abort();
}

void watch_for_hangs() {
  uint64_t seen = episode;
  for (auto since = Clock::now(); !finished; std::this_thread::sleep_for(100ms)) {
    if (seen != episode) {
      seen = episode;
      since = Clock::now();
    }
    if (Clock::now() - since > kHang) report("It does not end.");
  }
}

void serve(Tally& tally) {
  for (; !finished; std::this_thread::sleep_for(1ms)) tally.add(kestrel_threads_serve());
}

// Returns whether every function was reached.
bool print_coverage(const Coverage& coverage, uint64_t episodes) {
  int64_t calls = 0;
  size_t reached = 0;
  std::printf("%-42s %10s %10s %14s\n", "function", "accepted", "refused", "out of memory");
  for (const auto& [name, tally] : coverage) {
    std::printf("%-42s %10lld %10lld %14lld%s\n", std::string(name).c_str(), tally.accepted,
                tally.refused, tally.out_of_memory, tally.accepted > 0 ? "" : "  NOT REACHED");
    calls += tally.accepted + tally.refused + tally.out_of_memory;
    reached += tally.accepted > 0 ? 1 : 0;
  }
  std::printf("No finding in %lld calls and %llu episodes, which reached %zu of %zu functions.\n",
              calls, episodes, reached, coverage.size());
  return reached == coverage.size();
}

}  // namespace

int main(int count, char** words) {
  const std::optional<Options> options = parse(count, words);
  if (!options) {
    std::fprintf(stderr,
                 "Usage: npm run fuzz -- [--seed N] [--seconds N] [--files-percent N] "
                 "[--episode N] [--file N]\n");
    return 2;
  }
#if __has_feature(address_sanitizer)
  __sanitizer_set_death_callback(print_replay);
#endif
  Coverage coverage = declared_functions();
  std::thread worker(serve, std::ref(coverage.at("kestrel_threads_serve")));
  std::thread watchdog(watch_for_hangs);

  const bool replays = options->episode || options->file;
  // Returns how many it has done.
  const auto repeat = [&](std::optional<uint64_t> only, uint64_t percent, const auto& work) {
    const uint64_t first = only.value_or(options->seed * 1'000'000'000);
    const auto end = Clock::now() + options->seconds * percent * 10ms;
    for (episode = first; replays ? episode == only : Clock::now() < end; ++episode) work();
    return episode - first;
  };
  uint64_t episodes = 0;
  uint64_t files = 0;
  uint64_t sound_files = 0;
  try {
    episodes = repeat(options->episode, 100 - options->files_percent,
                      [&] { run_episode(episode, coverage, replays); });
    kestrel_threads_use(1);
    is_at_files = true;
    files = repeat(options->file, options->files_percent,
                   [&] { sound_files += fuzz_file(episode, coverage, replays) ? 1 : 0; });
  } catch (const std::runtime_error& finding) {
    report(finding.what());
  }

  finished = true;
  kestrel_threads_stop();
  worker.join();
  watchdog.join();
  if (replays) return 0;
  std::printf("No finding in %llu files, of which %llu ran.\n", files, sound_files);
  // Neither half reaches every function by itself.
  return episodes == 0 || print_coverage(coverage, episodes) || files == 0 ? 0 : 1;
}
