#include "reliability/sketch.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "runtime/dtype.h"

namespace kestrel::test {
namespace {

using Role = Sketch::Value::Role;

constexpr std::array kBodies{"Neg f2,3",  // 0: a branch
                             "Less !l l:2 ; And $0 !b ; Neg !f2,3 ; Abs $2 ; Exp $2",  // 1: of Loop
                             "Add !f3 !f3 ; Neg $0 ; Abs $0",                          // 2: of Scan
                             "Neg !f3",                                     // 3: of SequenceMap
                             "LESS !f f:3 >b",                              // 4: the test of WHILE
                             "ADD !f f:1",                                  // 5: its body
                             "VAR_HANDLE >r ; ASSIGN_VARIABLE $0 f2,3 >"};  // 6: of CALL_ONCE

double number_in(std::string_view text) { return std::strtod(std::string(text).c_str(), nullptr); }

Sketch::Value value_of(char letter) {
  if (letter == 'v' || letter == 'r') return {letter == 'v' ? Role::kVariable : Role::kResource};
  return {.dtype = static_cast<kestrel_dtype>(Sketch::kLetters.find(letter))};
}

Sketch::Value operand_in(std::string_view word, Dice& dice) {
  const bool is_input = word[0] == '!';
  word.remove_prefix(is_input ? 1 : 0);
  Sketch::Value value = value_of(word[0]);
  if (value.role == Role::kResult) value.role = is_input ? Role::kInput : Role::kConstant;
  const size_t mark = word.find_first_of("=:");
  for (const auto size : split(word.substr(1, mark - 1), ","))
    value.shape.push_back(number_in(size));
  value.numbers.clear();
  if (mark == word.npos) {
    // Integers are often indices.
    for (int i = 0; i < 7; ++i) {
      value.numbers.push_back(word[0] == 'f' ? dice.between(1, 8) / 4.0 : dice.between(0, 1));
    }
    return value;
  }
  for (const auto item : split(word.substr(mark + 1), ","))
    value.numbers.push_back(number_in(item));
  if (mark == 1 && word[mark] == '=') value.shape = {std::ssize(value.numbers)};
  return value;
}

Sketch::Attribute attribute_in(std::string_view word, Dice& dice, std::vector<Sketch>& graphs) {
  Sketch::Attribute attribute{std::string(word.substr(0, word.find('=')))};
  const std::vector choices = split(word.substr(word.find('=') + 1), "|");
  const std::string_view given = dice.among(choices);
  if (given[0] == '#') {
    attribute.graph = static_cast<int>(graphs.size());
    graphs.emplace_back(kBodies.at(given[1] - '0'), dice);
  } else if (attribute.name == "equation") {
    attribute.texts.emplace_back(given);
  } else {
    attribute.is_list = given.find(',') != given.npos;
    attribute.is_real = given.find('.') != given.npos;
    for (const auto item : split(given, ",")) {
      item[0] > '9' ? void(attribute.texts.emplace_back(item))
                    : attribute.numbers.push_back(number_in(item));
    }
  }
  return attribute;
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + separator.size()));
  }
  return parts;
}

int64_t nearest_integer(double number) {
  if (number >= 0x1p63) return INT64_MAX;
  return number >= -0x1p63 ? static_cast<int64_t>(number) : INT64_MIN;
}

int Sketch::Value::count() const {
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  return count >= 0 && count <= 1 << 14 ? static_cast<int>(count) : 0;
}

std::string Sketch::Value::bytes() const {
  const auto type = static_cast<DType>(dtype);
  std::string all;
  for (int i = 0, end = count(); i < end; ++i) {
    const double number = numbers[i % numbers.size()];
    const Element bits = is_integer(type) ? nearest_integer(number)
                         : type == DType::kBool
                             ? Element{number != 0}
                             : to_element(number, is_float(type) ? type : DType::kFloat32);
    all.append(reinterpret_cast<const char*>(&bits), size_of(type));
  }
  return all;
}

Sketch::Sketch(std::string_view text, Dice& dice) {
  std::vector<int> results;
  const auto add = [&](Value value) {
    values.push_back(std::move(value));
    return static_cast<int>(values.size()) - 1;
  };
  for (const std::string_view line : split(text, " ; ")) {
    const std::vector words = split(line, " ");
    Step& step = steps.emplace_back(std::string(words[0]));
    std::string_view types = "f";
    for (size_t i = 1; i < words.size(); ++i) {
      if (words[i][0] == '?' && dice.flip()) continue;
      const std::string_view word = words[i].substr(words[i][0] == '?' ? 1 : 0);
      const std::string_view rest = word.substr(1);
      switch (word[0]) {
        case '>':
          types = rest;
          break;
        case '@':
          opset = static_cast<int>(number_in(rest));
          break;
        case '.':
          step.attributes.push_back(attribute_in(rest, dice, graphs));
          break;
        case '$':
          step.inputs.push_back(results.at(static_cast<size_t>(number_in(rest))));
          break;
        case '-':
          step.inputs.push_back(-1);
          break;
        default:
          step.inputs.push_back(add(operand_in(word, dice)));
      }
    }
    for (const char type : types) step.outputs.push_back(results.emplace_back(add(value_of(type))));
  }
}

std::vector<int> Sketch::inputs() const {
  std::vector<int> places;
  for (int i = 0; i < std::ssize(values); ++i) {
    if (values[i].role == Role::kInput) places.push_back(i);
  }
  return places;
}

std::vector<int> Sketch::outputs() const {
  std::vector<int> places;
  for (const Step& step : steps) {
    for (const int input : step.inputs) std::erase(places, input);
    for (const int output : step.outputs) places.push_back(output);
  }
  return places;
}

std::string Sketch::text() const {
  std::ostringstream out;
  const auto list = [&](const char* mark, const auto& items) {
    for (const auto& item : items) out << (&item == items.data() ? mark : ",") << item;
  };
  out.precision(12);
  for (const Step& step : steps) {
    out << step.op << " @" << opset;
    for (const auto* places : {&step.inputs, &step.outputs}) {
      for (const int place : *places) {
        out << (places == &step.inputs ? "\n  reads " : "\n  gives ") << place;
        if (place < 0) continue;
        const Value& value = values[place];
        out << (value.role == Role::kInput ? " !" : " ") << kLetters[value.dtype];
        list("", value.shape);
        if (value.role != Role::kResult) list("=", value.numbers);
        list(" scales ", value.scales);
        list(" zeros ", value.zeros);
        if (value.is_sparse) out << " sparse";
      }
    }
    for (const Attribute& attribute : step.attributes) {
      out << "\n  ." << attribute.name;
      list("=", attribute.numbers);
      list("=", attribute.texts);
    }
    out << '\n';
  }
  for (const Sketch& graph : graphs) out << "{\n" << graph.text() << "}\n";
  return out.str();
}

}  // namespace kestrel::test
