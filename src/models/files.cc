#include "models/files.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/shape.h"

namespace kestrel::models {
namespace {

// What a server or a checkout may give for a large file. Null if it is none of those.
const char* impostor(std::string start) {
  if (start.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer. Fetch the file with 'git lfs pull'.";
  }
  start.erase(0, start.find_first_not_of("\xef\xbb\xbf \t\r\n"));
  for (char& letter : start)
    letter = static_cast<char>(letter >= 'A' && letter <= 'Z' ? letter + 32 : letter);
  for (const char* tag :
       {"<!doctype", "<html", "<head", "<body", "<meta ", "<title", "<script", "<?xml", "<!-- "}) {
    if (start.starts_with(tag)) return "an HTML page. Check the URL.";
  }
  return nullptr;
}

}  // namespace

int Files::number_of(std::string_view name) {
  constexpr size_t kMostFiles = 4096;
  const std::string given(name);
  while (name.starts_with("./")) name.remove_prefix(2);
  if (name.empty() || name[0] == '/' || name.find_first_of({":\\\0", 3}) != name.npos ||
      ("/" + given + "/").find("/../") != name.npos) {
    fail("its external data '%s' is not a file within the model's folder.", given.c_str());
  }
  const auto place = static_cast<size_t>(std::ranges::find(names_, name) - names_.begin());
  if (place == kMostFiles) fail_limit("it names more than the limit of %zu files.", kMostFiles);
  if (place == names_.size()) names_.emplace_back(name);
  return static_cast<int>(place) + 1;
}

int Files::read_some(int file, int64_t offset, int length, void* to) const {
  const int count = reader_(context_, file, static_cast<double>(offset), length, to);
  if (count < 0) fail("its %s cannot be read.", file == 0 ? "file" : "external data");
  return std::min(count, length);
}

void Files::read(int file, int64_t offset, int length, void* to) const {
  if (length == 0 || read_some(file, offset, length, to) == length) return;
  if (file == 0) fail("it is cut short or damaged.");
  fail("its external data '%s' ends before byte %lld.", names_[file - 1].c_str(), offset + length);
}

std::string Files::start_of(int file) const {
  std::string start(256, '\0');
  start.resize(read_some(file, 0, static_cast<int>(start.size()), start.data()));
  return start;
}

void Files::require_format(kestrel_format format) const {
  const std::string start = start_of(0);
  const std::string_view mark =
      std::string_view(start).substr(std::min<size_t>(4, start.size()), 4);
  if (mark == "TFL3") {
    if (format == KESTREL_FORMAT_TFLITE) return;
    fail("it is a TFLite file. Use the loader for that format.");
  }
  if (start.empty()) fail("it is empty.");
  if (const char* what = impostor(start)) fail("it is %s", what);
  // MediaPipe puts two bytes before the archive.
  if (start.find("PK\3\4") <= 2) {
    fail("it is a zip archive, as MediaPipe's .task files are. Unzip it, and load a model within.");
  }
  const size_t first = start.find_first_not_of(" \t\r\n");
  if (first != start.npos && start[first] == '{')
    fail("it is JSON. For a TF.js model, use tf.loadGraphModel.");
  if (mark == "ORTM") fail("it is in onnxruntime's own format, ORT. Use the .onnx file.");
  if (format == KESTREL_FORMAT_ONNX) return;
  // Writers put the version of the format first, as field 1.
  if (start[0] == 8) fail("it looks like an ONNX file. Use the loader for that format.");
  fail("it is not a TFLite file.");
}

void Files::require_data(int file) const {
  if (const char* what = impostor(start_of(file))) {
    fail("its external data '%s' is %s", names_[file - 1].c_str(), what);
  }
}

// No table of either format can lie beyond 2 GiB.
FileImage::FileImage(const Files& files, int64_t size)
    : files_(files),
      size_(std::min<int64_t>(size, kMaxTensorBytes)),
      has_page_(size_ / kPageBytes + 1),
      bytes_(std::make_unique_for_overwrite<char[]>(size_)) {}

void FileImage::touch(const void* at, size_t length) {
  const size_t first = reinterpret_cast<uintptr_t>(at) - reinterpret_cast<uintptr_t>(begin());
  if (first >= size_) return;
  const size_t end = first + std::min(length, size_ - first);
  for (size_t page = first / kPageBytes; page * kPageBytes < end; ++page) {
    if (has_page_[page]) continue;
    const size_t start = page * kPageBytes;
    files_.read(0, start, static_cast<int>(std::min(kPageBytes, size_ - start)), &bytes_[start]);
    has_page_[page] = true;
  }
}

}  // namespace kestrel::models
