// Takes blocks of exact sums to the result of a product of bytes.
#pragma once

#include "kernels/bytes/product.h"
#include "kernels/bytes/tiles.h"
#include "kernels/epilogue.h"

namespace kestrel::bytes {

// The inputs of a product, counted from its weights.
enum Input : uint8_t { kWeights, kDataZero, kWeightZeros, kBias, kFactors, kResultZero };

// What all blocks of one run share.
struct Finish {
  // For `rows` of `sums`, which are kBlockColumns apart, and whole units of `part`. They are those
  // of the output from `pixel` on. Only for bytes, there may be `terms` to add to each row's sums.
  void operator()(const int32_t* sums, int rows, Range part, int pixel,
                  const uint32_t* terms = nullptr) const;

  DType dtype;
  int columns;
  uint32_t* offsets;  // from which each column's sums start
  Epilogue epilogue;
  const float* factors;
  Rounding rounding;
  void* out;
};

class Finisher {
 public:
  // `weights_input` is the kernel's input from which the product's count.
  Finisher(const ByteProduct& product, Scratch& scratch, int weights_input);

  // The offsets start as the bias.
  [[nodiscard]] Finish bind(const Operands& operands) const;

 private:
  DType dtype_;
  Clamp clamp_;
  int columns_;
  int weights_input_;
  EpilogueBinder epilogue_;
  ScratchArray<uint32_t> offsets_;
};

}  // namespace kestrel::bytes
