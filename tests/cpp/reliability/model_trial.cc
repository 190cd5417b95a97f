#include "reliability/model_trial.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "reliability/damage.h"
#include "reliability/session.h"

namespace kestrel::test {
namespace {

using Value = Sketch::Value;
using Role = Value::Role;

// A loop that a file may rightly ask for would take minutes, so it is starved of memory.
constexpr int kMostAllocations = 100'000;

void require(bool promise, const char* complaint) {
  if (!promise)
    throw std::runtime_error(complaint + std::string(" The latest error: ") + kestrel_last_error());
}

class Driver {
 public:
  Driver(const HeapRules& heap, Coverage& coverage) : heap_(heap), coverage_(coverage) {
    heap_.largest_block = Session::kLargestBlock;
  }

  void drive(kestrel_format format, const Sketch& sketch, std::string& file) {
    if (!call("kestrel_model_open", [&] {
          return kestrel_model_open(format, read_string, &file, file.size(), &model_);
        })) {
      return require(model_ == 0, "A failed call wrote to an out parameter.");
    }
    kestrel_model_info info{};
    require(call("kestrel_model_describe", [&] { return kestrel_model_describe(model_, &info); }),
            "An open model has no description.");
    bool is_sound = true;
    for (bool done = false; is_sound && !done;) {
      is_sound =
          call("kestrel_model_load", [&] { return kestrel_model_load(model_, INFINITY, &done); });
    }
    // The first run records, the second traces, and the third replays. The last wants one output.
    for (int turn = 0; turn < (is_sound ? 4 : 0); ++turn) {
      const int number = turn < 3 ? 0 : info.signature_count - 1;
      const int count = info.signatures[number].output_count;
      run(sketch, number, info.signatures[number], turn < 3 ? count : std::min(count, 1));
      if (turn == 2) call("kestrel_model_reset", [&] { return kestrel_model_reset(model_); });
    }
    require(call("kestrel_model_release", [&] { return kestrel_model_release(model_); }),
            "A live model could not be released.");
  }

  Trial trial;

 private:
  bool call(std::string_view name, FunctionRef<kestrel_status()> function) {
    heap_.quota = kMostAllocations;
    const kestrel_status status = (RuledHeap(heap_), function());
    coverage_.at(name).add(status);
    const std::string_view message = kestrel_last_error();
    require(status == KESTREL_OK || message.starts_with(name),
            "The message does not name the function.");
    require(status != KESTREL_LIMIT_EXCEEDED || message.find("limit") != message.npos,
            "The message does not name the limit.");
    require(status >= KESTREL_OK && status <= KESTREL_LIMIT_EXCEEDED, "The status is not allowed.");
    if (std::exchange(heap_.ran_out, false)) {
      trial.ran_out = true;
      if (status == KESTREL_OUT_OF_MEMORY) return call(name, function);
    }
    if (status != KESTREL_OK && trial.error.empty()) trial.error = message;
    return status == KESTREL_OK;
  }

  // It has the port's type and sizes, and the sketch's numbers.
  static kestrel_tensor input_for(const kestrel_port& port, Value value) {
    value.dtype = port.dtype;
    if (port.rank >= 0) value.shape.assign(port.shape, port.shape + port.rank);
    std::ranges::replace(value.shape, -1, 2);
    const Sizes shape(value.shape.begin(), value.shape.end());
    kestrel_tensor x = 0;
    void* data = nullptr;
    if (value.count() == 0 && std::ranges::count(shape, 0) == 0) return x;
    if (kestrel_create(port.dtype, shape.data(), std::ssize(shape), &data, &x) == KESTREL_OK) {
      std::ranges::copy(value.bytes(), static_cast<char*>(data));
    }
    return x;
  }

  void run(const Sketch& sketch, int number, const kestrel_signature& signature, int count) {
    const std::vector<int> places = sketch.inputs();
    Sizes inputs(signature.input_count);
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] =
          input_for(signature.inputs[i], i < places.size() ? sketch.values[places[i]] : Value{});
    }
    Sizes wanted(count);
    for (int i = 0; i < count; ++i) wanted[i] = signature.output_count - 1 - i;
    Sizes outputs(count);
    const bool has_run = call("kestrel_model_run", [&] {
      return kestrel_model_run(model_, number, inputs.data(), std::ssize(inputs), wanted.data(),
                               count, outputs.data());
    });
    require(std::ranges::count(outputs, 0) == (has_run ? 0 : count),
            "Its outputs are partly written.");
    for (const kestrel_tensor x : inputs) kestrel_release(x);
    for (const kestrel_tensor y : has_run ? outputs : Sizes()) {
      read(y);
      require(kestrel_release(y) == KESTREL_OK, "An output is no live tensor.");
    }
  }

  void read(kestrel_tensor y) {
    kestrel_tensor_info info{};
    kestrel_describe(y, &info);
    const Operand x{y, info.dtype, {info.shape, info.shape + info.rank}};
    const void* data = nullptr;
    if (call("kestrel_read", [&] { return kestrel_read(y, &data); })) {
      trial.digest = trial.digest * 31 + hash_of(x, data);
    }
  }

  HeapRules heap_;
  Coverage& coverage_;
  kestrel_model model_ = 0;
};

double wild_number(Dice& dice, double number, bool is_real) {
  if (dice.flip()) return dice.between(-3, 6);
  if (is_real && dice.flip()) return wild_real(dice);
  if (dice.one_in(8)) return dice.pick({0x1p63, -0x1p63, 0x1p32, 0x1p32 + 1});
  return wild_integer(dice, static_cast<int32_t>(nearest_integer(number)));
}

template <class T>
void damage(std::vector<T>& list, Dice& dice, bool is_real = false) {
  if (list.empty() || dice.one_in(4))
    return list.resize(dice.one_in(8) ? 17 : dice.between(0, 5), 1);
  const double number = wild_number(dice, dice.among(list), is_real);
  do {
    dice.among(list) =
        std::is_integral_v<T> ? static_cast<T>(nearest_integer(number)) : static_cast<T>(number);
  } while (dice.one_in(3));
}

void damage(Value& value, Dice& dice) {
  switch (dice.between(0, 6)) {
    case 0:
      value.dtype = dice.between(0, kDTypeCount - 1);
      break;
    case 1:
      damage(value.shape, dice);
      break;
    case 2:
      // An empty tensor can have huge sizes at no cost.
      damage(value.shape, dice);
      if (!value.shape.empty()) dice.among(value.shape) = 0;
      break;
    case 3:
      if (!value.scales.empty()) {
        dice.flip() ? damage(value.scales, dice, true) : damage(value.zeros, dice);
        if (dice.one_in(4)) value.axis = wild_integer(dice, value.axis);
        break;
      }
      [[fallthrough]];
    default:
      const bool is_listed = value.shape == std::vector<int64_t>{std::ssize(value.numbers)};
      damage(value.numbers, dice, is_float(static_cast<DType>(value.dtype)));
      if (is_listed) value.shape = {std::ssize(value.numbers)};
      if (value.numbers.empty()) value.numbers = {0};
  }
}

void damage(Sketch& sketch, Dice& dice) {
  if (!sketch.graphs.empty() && dice.one_in(3)) return damage(dice.among(sketch.graphs), dice);
  Sketch::Step& step = dice.among(sketch.steps);
  const int last = static_cast<int>(sketch.values.size()) - 1;
  const int kind = dice.between(0, 19);
  if (kind < 6 && !step.attributes.empty()) {
    Sketch::Attribute& attribute = dice.among(step.attributes);
    damage(attribute.numbers, dice, attribute.is_real);
    if (!attribute.texts.empty() && dice.flip()) attribute.texts.pop_back();
  } else if (kind < 13) {
    damage(dice.among(sketch.values), dice);
  } else if (kind < 16) {
    // The same change everywhere leaves the operands fit for each other.
    for (int changes = dice.between(1, 2); changes > 0; --changes) {
      const int from = dice.between(1, 5);
      const int to = changes == 2 ? wild_integer(dice, from) : dice.pick({0, 0, 0, 1, 7, 65});
      for (Value& value : sketch.values) std::ranges::replace(value.shape, from, to);
    }
  } else if (kind == 16) {
    const kestrel_dtype from = dice.among(sketch.values).dtype;
    const kestrel_dtype to = dice.between(0, kDTypeCount - 1);
    for (Value& value : sketch.values) value.dtype = value.dtype == from ? to : value.dtype;
  } else if (kind == 17) {
    if (step.inputs.empty() || dice.flip())
      step.inputs.resize(dice.between(0, std::ssize(step.inputs) + 2), -1);
    if (!step.inputs.empty()) dice.among(step.inputs) = dice.flip() ? -1 : dice.between(0, last);
  } else if (kind == 18) {
    step.outputs.resize(dice.between(0, std::ssize(step.outputs)));
    for (int i = dice.between(0, 3); i > 0; --i) {
      step.outputs.push_back(std::ssize(sketch.values));
      sketch.values.emplace_back();
    }
  } else {
    sketch.opset = dice.between(0, 26);
  }
}

// Keeps it valid, as far as the op takes such operands.
void vary(Sketch& sketch, kestrel_format format, Dice& dice) {
  const bool quantizes = format == KESTREL_FORMAT_TFLITE && dice.one_in(3);
  const kestrel_dtype narrow =
      dice.pick<kestrel_dtype>({KESTREL_INT8, KESTREL_INT8, KESTREL_UINT8, KESTREL_INT16});
  for (Value& value : sketch.values) {
    if (value.role == Role::kConstant &&
        dice.one_in(&value == sketch.values.data() ? 1 + dice.one_in(3) : 3))
      value.role = Role::kInput;
    value.is_sparse = value.role == Role::kConstant && dice.one_in(16);
    if (!quantizes || value.dtype != KESTREL_FLOAT32 || dice.one_in(8)) continue;
    const bool is_by_channel = value.role == Role::kConstant && !value.shape.empty() && dice.flip();
    value.dtype = narrow;
    value.scales.assign(is_by_channel ? value.shape[0] : 1, 0.5F);
    value.zeros.assign(value.scales.size(), dice.between(0, 1));
  }
}

// Lets another op read a result, which may be pending, huge, absent or a sequence.
void chain(Sketch& sketch, Sketch next, Dice& dice) {
  const std::vector<int> results = sketch.outputs();
  if (results.empty() || !next.graphs.empty()) return;
  const int first = static_cast<int>(sketch.values.size());
  sketch.values.insert(sketch.values.end(), next.values.begin(), next.values.end());
  for (Sketch::Step& step : next.steps) {
    for (int& place : step.inputs) place += place < 0 ? 0 : first;
    for (int& place : step.outputs) place += first;
    if (!step.inputs.empty())
      (dice.flip() ? step.inputs[0] : dice.among(step.inputs)) = dice.among(results);
    sketch.steps.push_back(step);
  }
}

void damage(std::string& file, Dice& dice) {
  const size_t at = dice.between(0, std::ssize(file) - 1);
  const int32_t word = dice.flip() ? dice.between(-8, 64) : wild_integer(dice, 0);
  switch (dice.between(0, 11)) {
    case 0:
      file.resize(at + 1);
      break;
    case 1:
      file.insert(at, file.substr(dice.between(0, std::ssize(file) - 1), dice.between(1, 16)));
      break;
    case 2:
    case 3:
    case 4:
      file.replace(at & ~3U, 4, reinterpret_cast<const char*>(&word), 4);
      break;
    case 5:
    case 6:
      file[at] = static_cast<char>(word);
      break;
    case 7:
    case 8:
      file[at] = static_cast<char>(file[at] + dice.pick({-4, -1, 1, 4}));
      break;
    default:
      file[at] = static_cast<char>(file[at] ^ 1 << dice.between(0, 7));
  }
}

}  // namespace

int32_t read_string(void* context, int32_t file, double offset, int32_t length, void* to) {
  const std::string& bytes = *static_cast<const std::string*>(context);
  if (file != 0) return -1;
  if (offset > bytes.size()) return 0;
  return static_cast<int32_t>(
      bytes.copy(static_cast<char*>(to), length, static_cast<size_t>(offset)));
}

Trial try_model(kestrel_format format, const Sketch& sketch, std::string file, HeapRules heap,
                Coverage& coverage) {
  Driver driver(heap, coverage);
  // Its block must not count as a leak.
  driver.trial.error.reserve(4096);
  Session::run({}, coverage, [&](Session&) { driver.drive(format, sketch, file); });
  return driver.trial;
}

bool fuzz_file(uint64_t number, Coverage& coverage, bool trace) {
  Dice dice(number);
  const auto& [format, op, text] = dice.among(examples());
  Sketch sketch(text, dice);
  if (const Example& next = dice.among(examples()); next.format == format && dice.one_in(3)) {
    chain(sketch, {next.text, dice}, dice);
  }
  vary(sketch, format, dice);
  const bool damages_bytes = dice.one_in(4);
  for (int i = damages_bytes ? 0 : dice.pick({1, 1, 1, 2, 2, 3, 5}); i > 0; --i)
    damage(sketch, dice);
  std::string file = sketch.file(format);
  for (int i = damages_bytes ? dice.pick({1, 1, 2, 4}) : 0; i > 0; --i) damage(file, dice);
  if (trace)
    std::printf("%s%s", sketch.text().c_str(), damages_bytes ? "with damaged bytes\n" : "");

  const int grants = dice.one_in(8) ? dice.between(0, 400) : -1;
  const Trial first = try_model(
      format, sketch, file, {.junk = 0xff, .grants = grants, .stays_full = dice.flip()}, coverage);
  if (trace) std::printf("%s\n", first.error.empty() ? "It ran." : first.error.c_str());
  if (!first.error.empty()) return false;
  // As for an episode, other junk shows a read of memory that was never written.
  const auto draws = [&](const char* word) { return file.find(word) != file.npos; };
  require(draws("Random") || draws("Bernoulli") || draws("Multinomial") ||
              try_model(format, sketch, file, {.junk = 0x7e}, coverage).digest == first.digest,
          "Two runs gave different results.");
  return true;
}

}  // namespace kestrel::test
