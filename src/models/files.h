// The bytes of a model and of its external data, which the host reads piece by piece.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kestrel.h"

namespace kestrel::models {

class Files {
 public:
  Files(kestrel_reader reader, void* context) : reader_(reader), context_(context) {}

  // The number of a file of external data. The model's own is 0. Fails on a name that could lead
  // out of the model's folder.
  int number_of(std::string_view name);
  // From number 1 on.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  // Fails if the file ends before.
  void read(int file, int64_t offset, int length, void* to) const;

  // These name the usual things that stand in a file's place.
  void require_format(kestrel_format format) const;
  void require_data(int file) const;

 private:
  [[nodiscard]] int read_some(int file, int64_t offset, int length, void* to) const;
  [[nodiscard]] std::string start_of(int file) const;

  kestrel_reader reader_;
  void* context_;
  std::vector<std::string> names_;
};

// The model's own file at consecutive addresses, as the parsers' libraries need it. Only the pages
// that are asked for are ever read or touched, so the weights stay out. They take its place in the
// heap once it is gone.
class FileImage {
 public:
  FileImage(const Files& files, int64_t size);

  [[nodiscard]] const char* begin() const { return bytes_.get(); }
  [[nodiscard]] size_t size() const { return size_; }

  // Reads as much of that range as lies within the file.
  void touch(const void* at, size_t length);

 private:
  static constexpr size_t kPageBytes = 4096;

  const Files& files_;
  size_t size_;
  std::vector<bool> has_page_;
  std::unique_ptr<char[]> bytes_;
};

}  // namespace kestrel::models
