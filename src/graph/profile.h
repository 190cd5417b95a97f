// Times the steps of the plans that run while it is open. It changes no plan.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "graph/draft.h"

namespace kestrel {

class Profile {
 public:
  // The name of a kernel whose own steps are timed.
  static constexpr const char* kTimesItself = "replay";

  // In milliseconds.
  struct Times {
    double computing = 0;  // within plans, from drafting them to storing their results
    double overhead = 0;   // the part of that which only a profile causes
  };

  // Adds its lifetime to one of the times, unless the profile is null.
  class Timer {
   public:
    Timer(Profile* profile, double Times::* time);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer();

   private:
    double* sum_;
    double start_ = 0;
  };

  // Comes before the steps of each draft.
  void note_fusions(Draft& draft);
  KernelPtr timed(KernelPtr kernel, const Vertex& vertex);
  KernelPtr timed_packing(KernelPtr kernel, const Shape& weights);
  void note_memory(int64_t bytes) { peak_bytes_ = std::max(peak_bytes_, bytes); }

  // See kestrel_profile_end.
  [[nodiscard]] std::string json() const;

 private:
  struct Row {
    std::string fields;  // those that are known before it runs, as JSON
    int threads = 0;     // 0 until it has run
    double milliseconds = 0;
    uint64_t order = 0;
  };

  KernelPtr with_row(KernelPtr kernel, std::string fields);
  void list_ops(const Vertex& vertex, std::string& list);

  std::unordered_map<const Vertex*, std::vector<const Vertex*>> absorbed_;
  std::vector<std::shared_ptr<Row>> rows_;
  Times times_;
  int64_t peak_bytes_ = 0;
};

}  // namespace kestrel
