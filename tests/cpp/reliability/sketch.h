// A small model as data, so that it can be damaged and then written in either format.
//
// Its text is a list of steps with " ; " between them. A step is an op's name and then these words:
//
//   f2,3  l=0,1  l:2  i1,2=0,1   An operand of that shape; a vector; a scalar; a shape and values.
//                                The letters are those of kLetters, v for a variable and r for a
//                                resource. After "!" it is an input, and otherwise a constant.
//   $0  -                        The graph's first result; an operand that is left out.
//   .axis=1  .pads=1,  .eps=0.5  An attribute, or by its number a field of TFLite's options.
//   .mode=edge|wrap  .body=#0    One of several values; a graph of kBodies.
//   >fi  @11                     The types of the results, which is one float otherwise; the opset.
//
// A word after "?" is there half of the time. The results that no step reads are the outputs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kestrel.h"
#include "reliability/dice.h"

namespace kestrel::test {

struct Sketch {
  // In the order of kestrel_dtype.
  static constexpr std::string_view kLetters = "fibzcustwlxhd";

  struct Value {
    enum class Role : uint8_t { kConstant, kInput, kResult, kVariable, kResource };
    Role role = Role::kResult;
    kestrel_dtype dtype = KESTREL_FLOAT32;
    std::vector<int64_t> shape{};
    // They repeat to fill the shape.
    std::vector<double> numbers{1};
    bool is_sparse = false;
    // Of TFLite.
    std::vector<float> scales{};
    std::vector<int64_t> zeros{};
    int axis = 0;

    // 0 if no small file could hold them.
    [[nodiscard]] int count() const;
    [[nodiscard]] std::string bytes() const;
  };
  struct Attribute {
    std::string name;
    std::vector<double> numbers{};
    std::vector<std::string> texts{};
    bool is_list = false;
    bool is_real = false;
    int graph = -1;
  };
  struct Step {
    std::string op;
    // Places among the values, or -1.
    std::vector<int> inputs{};
    std::vector<int> outputs{};
    std::vector<Attribute> attributes{};
  };

  Sketch(std::string_view text, Dice& dice);

  [[nodiscard]] std::vector<int> inputs() const;
  [[nodiscard]] std::vector<int> outputs() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string file(kestrel_format format) const;

  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<Sketch> graphs;
  int opset = 23;
};

std::vector<std::string_view> split(std::string_view text, std::string_view separator);
int64_t nearest_integer(double number);

struct Example {
  kestrel_format format;
  std::string op;
  std::string text;
};

// At least one valid sketch for each op of both formats' tables.
const std::vector<Example>& examples();

}  // namespace kestrel::test
