#include "graph/record/record.h"
#include "graph/run/engine.h"
#include "ops/abi.h"

using namespace kestrel;

kestrel_status kestrel_profile_begin() {
  return guard(__func__, [] {
    if (engine().profile) fail("a profile is already open. End it first.");
    engine().background.finish();
    engine().profile = std::make_unique<Profile>();
    engine().profile->note_memory(recording.meter.stored);
  });
}

kestrel_status kestrel_profile_end(kestrel_tensor* out) {
  return produce(__func__, out, [] {
    if (!engine().profile) fail("no profile is open. Call kestrel_profile_begin first.");
    engine().profile->note_memory(recording.meter.stored);
    std::string text = engine().profile->json();
    text.resize((text.size() / 4 + 1) * 4, '\0');
    const Tensor words = allocate(DType::kInt32, {static_cast<int>(text.size() / 4)});
    text.copy(words.value->data<char>(), text.size());
    engine().profile.reset();
    return words;
  });
}
