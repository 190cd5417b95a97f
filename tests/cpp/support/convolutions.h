// A convolution with random operands, and its result and gradients from the definition.
#pragma once

#include "support/windows.h"

namespace kestrel::test {

enum class Connection { kDense, kDepthwise };

struct Convolved {
  // `depth` is the size of the filter's last axis.
  Convolved(Random& random, const Windowed& windowed, Connection connection, int depth);

  [[nodiscard]] Array expected_result() const;
  [[nodiscard]] Array expected_input_gradient() const;
  [[nodiscard]] Array expected_filter_gradient() const;

  // Pending, and in the window's layout.
  [[nodiscard]] Owned result() const;
  [[nodiscard]] Owned input_gradient() const;
  [[nodiscard]] Owned filter_gradient() const;

  Windowed w;
  bool depthwise;
  Array x;
  Array filter;
  Array dy;

 private:
  template <class Visit>
  void for_each_product(const Visit& visit) const;
};

std::ostream& operator<<(std::ostream& stream, const Convolved& convolved);

}  // namespace kestrel::test
