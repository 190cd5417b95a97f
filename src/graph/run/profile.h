// Times the steps of the plans that run while it is open. It changes no plan.
#pragma once

#include <string>

#include "graph/plan/labels.h"
#include "graph/run/execution.h"

namespace kestrel {

class Profile {
 public:
  // Counts its lifetime as time within plans, unless the profile is null.
  class Timer {
   public:
    explicit Timer(Profile* profile);
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer();

   private:
    Profile* profile_;
    double start_ = 0;
  };

  // Runs an execution of the request to its end.
  void run(const Request& request, Execution& execution);
  void note_memory(int64_t bytes) { peak_bytes_ = std::max(peak_bytes_, bytes); }

  // See kestrel_profile_end.
  [[nodiscard]] std::string json() const;

 private:
  std::vector<std::pair<StepLabel, StepTiming>> rows_;
  // In milliseconds.
  double computing_ = 0;  // within plans, from finding their nodes to storing their results
  double overhead_ = 0;   // the part of the computing that only a profile causes
  int64_t peak_bytes_ = 0;
};

}  // namespace kestrel
