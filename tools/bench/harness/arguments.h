#pragma once

#include <cstdint>
#include <filesystem>
#include <istream>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace loden::bench {

// A case as the driver describes it: `name=value` words. An array's value is its shape, and its
// elements are in the working directory, in a file of its name; `name.strides` and `name.dtype`
// say how they lie there. Asking for what is not there throws.
class Arguments {
 public:
  explicit Arguments(std::istream& words);

  bool Has(const std::string& name) const { return values_.contains(name); }
  const std::string& Text(const std::string& name) const;
  int64_t Integer(const std::string& name) const { return std::stoll(Text(name)); }
  std::vector<int64_t> Integers(const std::string& name) const;

  int64_t FileSize(const std::string& name) const {
    return static_cast<int64_t>(std::filesystem::file_size(name));
  }

  template <typename T>
  std::vector<T> Array(const std::string& name) const {
    std::vector<T> elements(FileSize(name) / sizeof(T));
    Read(name, std::as_writable_bytes(std::span(elements)));
    return elements;
  }

  // Reads an array straight into memory that the contestant has allocated.
  void Read(const std::string& name, std::span<std::byte> destination) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace loden::bench
