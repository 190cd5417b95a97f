#include "models/tensors/tensor.h"

#include <cstring>
#include <new>

#include "graph/run/engine.h"
#include "kernels/bytes/weights.h"
#include "kernels/elementwise/table.h"
#include "kernels/gemm/panels.h"

namespace kestrel::models {
namespace {

int64_t surprise_count = 0;

template <class T>
double element(const void* elements, int place) {
  return static_cast<double>(static_cast<const T*>(elements)[place]);
}

double element_at(DType dtype, const void* elements, int place) {
  switch (dtype) {
      // clang-format off
    case kFloat32: return element<float>(elements, place);
    case kFloat64: return element<double>(elements, place);
    case kInt8: return element<int8_t>(elements, place);
    case kInt16: return element<int16_t>(elements, place);
    case kInt32: return element<int32_t>(elements, place);
    case kInt64: return element<int64_t>(elements, place);
    case kBool:
    case kUint8: return element<uint8_t>(elements, place);
    case kUint16: return element<uint16_t>(elements, place);
    case kUint32: return element<uint32_t>(elements, place);
    case kUint64: return element<uint64_t>(elements, place);
    default: fail("expected numbers, but got %s.", name_of(dtype));
      // clang-format on
  }
}

void write(void* elements, DType dtype, int place, double value) {
  const Element bits = to_element(value, dtype);
  with_element_size(size_of(dtype),
                    [&]<class T>(T) { static_cast<T*>(elements)[place] = static_cast<T>(bits); });
}

}  // namespace

struct Tensor::Body {
  enum class Kind : uint8_t { kPlain, kSequence, kBanded };

  Kind kind;
  bool is_known = false;
  DType dtype = kFloat32;
  int references = 1;
  kestrel_tensor handle = 0;
  Value* value = nullptr;
  Ints shape{};
  Tensors items{};
};

Tensors::Tensors(In only) { push_back(only); }
Tensors::Tensors(std::initializer_list<Tensor> items) : items_(items) {}
Tensors::Tensors(const Tensors& other) = default;
Tensors::Tensors(Tensors&& other) noexcept = default;
Tensors::~Tensors() = default;

Tensors& Tensors::operator=(Tensors other) noexcept {
  items_.swap(other.items_);
  return *this;
}

int Tensors::size() const { return static_cast<int>(items_.size()); }
const Tensor* Tensors::end() const { return begin() + size(); }

In Tensors::operator[](int place) const {
  [[clang::no_destroy]] static constinit const Tensor kAbsent;
  return place >= 0 && place < size() ? items_[place] : kAbsent;
}

void Tensors::push_back(In x) {
  if (items_.empty()) items_.reserve(4);
  items_.push_back(x);
}

void Tensors::append(const Tensors& more) {
  for (In x : more) push_back(x);
}

Tensors Tensors::part(int first, int last) const {
  Tensors some;
  for (int place = first; place < std::min(last, size()); ++place) some.push_back((*this)[place]);
  return some;
}

Tensor::Tensor(In other) : body_(other.body_) {
  if (body_ != nullptr) ++body_->references;
}

Tensor& Tensor::operator=(Tensor other) noexcept {
  std::swap(body_, other.body_);
  return *this;
}

Tensor::~Tensor() {
  if (body_ == nullptr || --body_->references > 0) return;
  if (body_->handle != 0) kestrel_release(body_->handle);
  delete body_;
}

Tensor Tensor::adopt(kestrel_tensor handle, bool is_known) {
  Tensor x;
  x.body_ = new (std::nothrow) Body{Body::Kind::kPlain, is_known};
  if (x.body_ == nullptr) {
    kestrel_release(handle);
    throw std::bad_alloc();
  }
  x.body_->handle = handle;
  const kestrel::Tensor& found = engine().handles.find(handle, "x");
  x.body_->dtype = found.dtype();
  x.body_->value = found.value.get();
  x.body_->shape = Ints(std::span(found.shape.begin(), found.shape.end()));
  return x;
}

Tensor Tensor::share(kestrel_tensor handle) {
  Handles& handles = engine().handles;
  handles.reserve(1);
  return adopt(handles.add(handles.find(handle, "an input")), false);
}

Tensor Tensor::create(DType dtype, const Ints& shape, void*& data) {
  Call c;
  return c.give(
      kestrel_create(static_cast<kestrel_dtype>(dtype), shape.begin(), shape.size(), &data, c.out));
}

Tensor Tensor::sequence(const Tensors& items) {
  // A loop could nest sequences so deep that freeing them would overflow the stack.
  for (In item : items) static_cast<void>(item.body());
  Tensor x;
  x.body_ = new Body{Body::Kind::kSequence};
  x.body_->items = items;
  return x;
}

Tensor Tensor::banded(const Tensors& bands) {
  Tensor x = sequence(bands);
  x.body_->kind = Body::Kind::kBanded;
  x.body_->dtype = bands[0].dtype();
  x.body_->shape = bands[0].shape();
  for (In band : bands.part(1)) x.body_->shape[-2] += band.size(-2);
  return x;
}

const Tensor::Body& Tensor::body() const {
  if (body_ == nullptr) fail("an input is missing.");
  if (body_->kind == Body::Kind::kSequence) fail("expected a tensor, but got a sequence.");
  return *body_;
}

bool Tensor::is_plain() const { return body_ != nullptr && body_->kind == Body::Kind::kPlain; }
bool Tensor::is_banded() const { return body_ != nullptr && body_->kind == Body::Kind::kBanded; }
bool Tensor::is_known() const { return body_ != nullptr && body_->is_known; }

bool Tensor::is_at_hand() const {
  return is_known() && count() <= kShort && body_->value->is_plain() && !body_->value->fault;
}

kestrel_tensor Tensor::handle() const {
  if (is_banded()) {
    fail_limit("the shape %s is above the limit of %d bytes.", shape().text().c_str(),
               kMaxTensorBytes);
  }
  return body().handle;
}

DType Tensor::dtype() const { return body().dtype; }
const Ints& Tensor::shape() const { return body().shape; }
int Tensor::rank() const { return shape().size(); }
int Tensor::count() const { return is_plain() ? body_->value->count() : shape().product(); }
int Tensor::size(int axis) const { return shape()[axis_of(axis, rank())]; }
const Tensors& Tensor::bands() const { return body().items; }

const Tensors& Tensor::items() const {
  if (body_ == nullptr || body_->kind != Body::Kind::kSequence) fail("expected a sequence.");
  return body_->items;
}

const void* Tensor::elements() const {
  if (is_at_hand()) return body_->value->data();
  if (!is_known()) note_surprise();
  // Reads make the waiting ops overdue, which arithmetic on shapes must not.
  const int64_t reads = recording.meter.now.reads;
  const void* data = nullptr;
  check(kestrel_read(handle(), &data));
  if (is_known()) recording.meter.now.reads = reads;
  return data;
}

void Tensor::allow_packing_in_place() const {
  if (is_plain() && !body_->value->has_packed_form()) body_->value->allow_packing_in_place();
}

bool Tensor::pack(WeightForm form, double milliseconds) const {
  if (!is_plain() || !body_->value->is_stored() || rank() < 2 || count() == 0) return true;
  const bool is_rows = form == WeightForm::kRows;
  const int row_bytes = body_->value->bytes() / size(0);
  if (is_rows ? row_bytes % 4 != 0 : !is_byte(dtype())) return true;
  const Packing packing = is_rows ? gemm::row_packing(size(0), row_bytes / 4)
                                  : bytes::packing(dtype(), count() / size(-1), size(-1));
  return engine().pack_some(*body_->value, packing, milliseconds);
}

int64_t surprises() { return surprise_count; }
void note_surprise() { ++surprise_count; }

void check(kestrel_status status) {
  if (status == KESTREL_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == KESTREL_OK) return;
  throw Error{status == KESTREL_LIMIT_EXCEEDED ? Error::Kind::kLimit : Error::Kind::kInvalid};
}

kestrel_tensor Call::operator()(In x) {
  is_known_ &= x.is_known();
  return x.handle();
}

Ints Call::operator()(const Tensors& list) {
  Ints handles;
  for (In x : list) handles.push_back((*this)(x));
  return handles;
}

kestrel_tensor Call::reads(In x) {
  if (!x.is_known()) note_surprise();
  return (*this)(x);
}

Tensor Call::give(kestrel_status status) {
  check(status);
  return Tensor::adopt(out[0], is_known_);
}

Tensors Call::give_both(kestrel_status status) {
  check(status);
  Tensor first;
  try {
    first = Tensor::adopt(out[0], is_known_);
  } catch (const std::bad_alloc&) {
    kestrel_release(second[0]);
    throw;
  }
  const Tensor other = Tensor::adopt(second[0], is_known_);
  return {first, other};
}

std::vector<double> reals_of(In x) {
  const void* const elements = x.elements();
  std::vector<double> values(x.count());
  for (int i = 0; i < x.count(); ++i) values[i] = element_at(x.dtype(), elements, i);
  return values;
}

Ints ints_of(In x) {
  if (!x) return {};
  Ints values = Ints::filled(x.count(), 0);
  const void* const elements = x.elements();
  for (int i = 0; i < values.size(); ++i) values[i] = saturated(element_at(x.dtype(), elements, i));
  return values;
}

double real_of(In x) {
  if (x.count() != 1) fail("expected one number, but got %s.", x.shape().text().c_str());
  return element_at(x.dtype(), x.elements(), 0);
}

int int_of(In x) { return saturated(real_of(x)); }

Tensor scalar(double value, DType dtype) {
  void* data = nullptr;
  Tensor x = Tensor::create(dtype, {}, data);
  write(data, dtype, 0, value);
  return x;
}

Tensor tensor_of(std::span<const double> values, DType dtype) {
  void* data = nullptr;
  Tensor x = Tensor::create(dtype, {static_cast<int>(values.size())}, data);
  for (int i = 0; i < x.count(); ++i) write(data, dtype, i, values[i]);
  return x;
}

Tensor tensor_of(const Ints& values, DType dtype) {
  void* data = nullptr;
  Tensor x = Tensor::create(dtype, {values.size()}, data);
  for (int i = 0; i < values.size(); ++i) write(data, dtype, i, values[i]);
  return x;
}

}  // namespace kestrel::models
