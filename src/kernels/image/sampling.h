#pragma once

namespace kestrel {

struct ImageSize {
  int height;
  int width;
};

// What every kernel that samples channels-last images is told.
struct Sampling {
  int count;  // of resulting images
  ImageSize from;
  ImageSize to;
  int channels;
  bool bilinear;  // if not, elements are copied bit for bit
};

}  // namespace kestrel
