// The functions of kestrel.h for models, on files of both formats.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "reliability/model_trial.h"
#include "support/arrays.h"

namespace kestrel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

#define EXPECT_REFUSED(call, words)          \
  EXPECT_EQ(call, KESTREL_INVALID_ARGUMENT); \
  EXPECT_THAT(kestrel_last_error(), HasSubstr(words))

std::string file_of(kestrel_format format, std::string_view text) {
  Dice dice(0);
  return Sketch(text, dice).file(format);
}

class Model : public testing::TestWithParam<kestrel_format> {
 protected:
  void TearDown() override { kestrel_model_release(model); }

  kestrel_status open(kestrel_format format = GetParam()) {
    const auto read = [](void* context, int32_t number, double offset, int32_t length, void* to) {
      auto& self = *static_cast<Model*>(context);
      return self.can_read ? read_string(&self.file, number, offset, length, to) : -1;
    };
    return kestrel_model_open(format, read, this, file.size(), &model);
  }
  void load() {
    ASSERT_EQ(open(), KESTREL_OK) << kestrel_last_error();
    ASSERT_EQ(kestrel_model_load(model, INFINITY, &done), KESTREL_OK) << kestrel_last_error();
  }
  kestrel_status run(kestrel_tensor x, int wanted = 0, int signature = 0) {
    return kestrel_model_run(model, signature, &x, 1, &wanted, 1, &output);
  }
  std::vector<float> take_output() {
    const void* data = nullptr;
    if (kestrel_read(output, &data) != KESTREL_OK) return {};
    std::vector values(static_cast<const float*>(data), static_cast<const float*>(data) + 2);
    kestrel_release(output);
    return values;
  }
  std::vector<float> result_for(float value, int wanted = 0, int signature = 0) {
    EXPECT_EQ(run(Owned(Array({2}, value)), wanted, signature), KESTREL_OK) << kestrel_last_error();
    return take_output();
  }

  // Its outputs are -y and y * [3, 4], where y is x + [1, 2].
  std::string file = file_of(GetParam(), GetParam() == KESTREL_FORMAT_ONNX
                                             ? "Add !f2 f=1,2 ; Neg $0 ; Mul $0 f=3,4"
                                             : "ADD !f2 f=1,2 ; NEG $0 ; MUL $0 f=3,4");
  bool can_read = true;
  kestrel_model model = 0;
  bool done = false;
  kestrel_tensor output = 0;
};

INSTANTIATE_TEST_SUITE_P(Formats, Model,
                         testing::Values(KESTREL_FORMAT_ONNX, KESTREL_FORMAT_TFLITE));

TEST_P(Model, IsDescribedBeforeItIsLoaded) {
  ASSERT_EQ(open(), KESTREL_OK);
  kestrel_model_info info{};
  ASSERT_EQ(kestrel_model_describe(model, &info), KESTREL_OK);
  EXPECT_EQ(info.file_count, 0);
  EXPECT_EQ(info.signature_count, GetParam() == KESTREL_FORMAT_ONNX ? 1 : 2);
  const kestrel_signature& main = info.signatures[0];
  ASSERT_EQ(main.input_count, 1);
  ASSERT_EQ(main.output_count, 2);
  EXPECT_STREQ(main.inputs[0].name, "v0");
  EXPECT_STREQ(main.inputs[0].type, "float32");
  EXPECT_THAT(std::vector(main.inputs[0].shape, main.inputs[0].shape + main.inputs[0].rank),
              ElementsAre(2));
  EXPECT_STREQ(main.outputs[1].name, "v5");
}

TEST_P(Model, FollowsItsInputThroughReplays) {
  load();
  for (const float x : {0.0F, 1.0F, -5.0F, 7.0F}) {
    EXPECT_THAT(result_for(x, 0), ElementsAre(-x - 1, -x - 2));
    EXPECT_THAT(result_for(x, 1), ElementsAre(3 * x + 3, 4 * x + 8));
  }
}

TEST_P(Model, LoadsInPiecesAndRunsOnlyAfterTheLast) {
  ASSERT_EQ(open(), KESTREL_OK);
  int pieces = 0;
  for (; !done && pieces < 1000; ++pieces) {
    EXPECT_REFUSED(run(Owned(Array({2}, 1))), "not loaded yet");
    ASSERT_EQ(kestrel_model_load(model, 0, &done), KESTREL_OK);
  }
  EXPECT_GT(pieces, 1);
  can_read = false;
  EXPECT_THAT(result_for(1, 1), ElementsAre(6, 12));
}

TEST_P(Model, GoesOnLoadingAfterItsReaderHasFailed) {
  can_read = false;
  EXPECT_REFUSED(open(), "cannot be read");
  EXPECT_EQ(model, 0);
  can_read = true;
  ASSERT_EQ(open(), KESTREL_OK);
  can_read = false;
  EXPECT_REFUSED(kestrel_model_load(model, INFINITY, &done), "cannot be read");
  can_read = true;
  ASSERT_EQ(kestrel_model_load(model, INFINITY, &done), KESTREL_OK);
  EXPECT_THAT(result_for(1, 1), ElementsAre(6, 12));
}

TEST_P(Model, RefusesAFileThatShrinksOrHasTheOtherFormat) {
  EXPECT_REFUSED(open(1 - GetParam()), "Use the loader for that format");
  ASSERT_EQ(open(), KESTREL_OK);
  file.resize(8);
  EXPECT_REFUSED(kestrel_model_load(model, INFINITY, &done), "cut short");
}

TEST_P(Model, RefusesBadArguments) {
  EXPECT_REFUSED(open(2), "format");
  EXPECT_REFUSED(kestrel_model_open(GetParam(), nullptr, &file, 9, &model), "read");
  EXPECT_REFUSED(kestrel_model_open(GetParam(), read_string, &file, NAN, &model), "size");
  EXPECT_REFUSED(kestrel_model_open(GetParam(), read_string, &file, 9, nullptr), "out");
  load();
  EXPECT_REFUSED(kestrel_model_describe(model, nullptr), "info");
  EXPECT_REFUSED(kestrel_model_load(model, -1, &done), "milliseconds");
  EXPECT_REFUSED(kestrel_model_load(model, 1, nullptr), "done");
  const Owned x(Array({2}, 1));
  EXPECT_REFUSED(run(x, 2), "no output 2");
  EXPECT_REFUSED(run(x, -1), "no output -1");
  EXPECT_REFUSED(run(x, 0, 2), "no signature 2");
  EXPECT_REFUSED(run(0), "'v0' is missing");
  EXPECT_REFUSED(run(INT32_MAX), "an input");
  EXPECT_REFUSED(run(Owned(Array({3}, 1))), "of shape [3]");
  const int wanted = 0;
  EXPECT_REFUSED(kestrel_model_run(model, 0, nullptr, 1, &wanted, 1, &output), "inputs");
  EXPECT_REFUSED(kestrel_model_run(model, 0, nullptr, 0, &wanted, 1, nullptr), "outputs");
  EXPECT_EQ(output, 0);
}

TEST_P(Model, LeavesItsOutputsAndAStaleHandle) {
  load();
  ASSERT_EQ(run(Owned(Array({2}, 1)), 1), KESTREL_OK);
  const kestrel_model stale = model;
  ASSERT_EQ(kestrel_model_release(stale), KESTREL_OK);
  EXPECT_THAT(take_output(), ElementsAre(6, 12));
  load();
  kestrel_model_info info{};
  EXPECT_REFUSED(kestrel_model_describe(stale, &info), "live model");
  EXPECT_REFUSED(kestrel_model_load(stale, 1, &done), "live model");
  EXPECT_REFUSED(kestrel_model_run(stale, 0, nullptr, 0, nullptr, 0, nullptr), "live model");
  EXPECT_REFUSED(kestrel_model_reset(stale), "live model");
  EXPECT_REFUSED(kestrel_model_release(stale), "live model");
}

class TfliteModel : public Model {};
INSTANTIATE_TEST_SUITE_P(Formats, TfliteModel, testing::Values(KESTREL_FORMAT_TFLITE));

TEST_P(TfliteModel, KeepsAVariableAcrossSignaturesUntilAReset) {
  file =
      file_of(GetParam(),
              "VAR_HANDLE >r ; READ_VARIABLE $0 ; ADD $1 !f2 ; ASSIGN_VARIABLE $0 $2 > ; NEG $2");
  load();
  EXPECT_THAT(result_for(1), ElementsAre(-1, -1));
  EXPECT_REFUSED(run(0), "missing");
  EXPECT_THAT(result_for(2, 0, 1), ElementsAre(-3, -3));
  ASSERT_EQ(kestrel_model_reset(model), KESTREL_OK);
  EXPECT_THAT(result_for(2), ElementsAre(-2, -2));
}

}  // namespace
}  // namespace kestrel::test
