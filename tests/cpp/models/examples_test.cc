// The valid files from which the fuzzer starts, and those with which it found a fault.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "reliability/model_trial.h"

namespace kestrel::test {
namespace {

// The fuzzer would never get past the first check of an op whose example is refused.
TEST(ModelExamples, RunForEveryOp) {
  Coverage coverage = declared_functions();
  for (const auto& [format, op, text] : examples()) {
    Dice dice(1);
    const Sketch sketch(text, dice);
    EXPECT_EQ(try_model(format, sketch, sketch.file(format), {}, coverage).error, "") << text;
  }
}

using testing::HasSubstr;

std::string error_of(kestrel_format format, const Sketch& sketch, const std::string& file) {
  Coverage coverage = declared_functions();
  return try_model(format, sketch, file, {}, coverage).error;
}

Sketch sketch_of(std::string_view text) {
  Dice dice(0);
  return {text, dice};
}

std::string onnx_error(std::string_view text) {
  const Sketch sketch = sketch_of(text);
  return error_of(KESTREL_FORMAT_ONNX, sketch, sketch.file(KESTREL_FORMAT_ONNX));
}

// As a signed number, the length leads back to the field's own start.
TEST(ModelFindings, ALengthOfNearly4GiBIsRefused) {
  EXPECT_THAT(error_of(KESTREL_FORMAT_ONNX, sketch_of(""), "\x12\xfa\xff\xff\xff\x0f"),
              HasSubstr("damaged"));
}

TEST(ModelFindings, AttentionNeedsAsManyHeadsOfQueriesAsOfKeys) {
  EXPECT_THAT(onnx_error("Attention !f1,1,3,2 f1,2,5,2 f1,2,5,2"), HasSubstr("Attention"));
}

TEST(ModelFindings, PackedBytesTakeOnlyTheirOwnDepth) {
  EXPECT_THAT(onnx_error("MatMulInteger !u2,3 c4,5"),
              HasSubstr("[2,3] cannot be multiplied by [4,5]"));
  Sketch layer = sketch_of("FULLY_CONNECTED !c2,3 c5,4 .2=1 >c");
  for (Sketch::Value& value : layer.values) {
    value.scales = {1};
    value.zeros = {0};
  }
  EXPECT_THAT(error_of(KESTREL_FORMAT_TFLITE, layer, layer.file(KESTREL_FORMAT_TFLITE)),
              HasSubstr("[2,3] cannot be multiplied by [4,5]"));
}

TEST(ModelFindings, SequencesDoNotNest) {
  EXPECT_THAT(onnx_error("SequenceConstruct !f2 ; SequenceConstruct $0 ; SequenceLength $1"),
              HasSubstr("got a sequence"));
}

}  // namespace
}  // namespace kestrel::test
