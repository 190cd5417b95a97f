#include "reliability/coverage.h"

namespace kestrel::test {
namespace {

#pragma clang diagnostic ignored "-Wc23-extensions"
constexpr char kHeader[] = {
#embed "../../../src/kestrel.h"
};

}  // namespace

Coverage declared_functions() {
  constexpr std::string_view kMark = "\nKESTREL_API ";
  const std::string_view header(kHeader, sizeof(kHeader));
  Coverage coverage;
  for (size_t at = header.find(kMark); at != std::string_view::npos; at = header.find(kMark, at)) {
    at = header.find('(', at);
    const size_t start = header.find_last_of(" \n", at) + 1;
    coverage[header.substr(start, at - start)] = {};
  }
  return coverage;
}

}  // namespace kestrel::test
