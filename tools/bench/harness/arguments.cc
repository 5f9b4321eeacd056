#include "loden/tools/bench/harness/arguments.h"

#include <fstream>
#include <sstream>
#include <stdexcept>

namespace loden::bench {

Arguments::Arguments(std::istream& words) {
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    values_[word.substr(0, equals)] = word.substr(equals + 1);
  }
}

const std::string& Arguments::Text(const std::string& name) const {
  if (!Has(name)) throw std::invalid_argument("the case has no argument '" + name + "'");
  return values_.at(name);
}

std::vector<int64_t> Arguments::Integers(const std::string& name) const {
  std::vector<int64_t> integers;
  std::istringstream list(Text(name));
  for (std::string item; std::getline(list, item, ',');) integers.push_back(std::stoll(item));
  return integers;
}

void Arguments::Read(const std::string& name, std::span<std::byte> destination) const {
  std::ifstream file(name, std::ios::binary);
  if (!Has(name) ||
      !file.read(reinterpret_cast<char*>(destination.data()), std::ssize(destination))) {
    throw std::runtime_error("cannot read the array '" + name + "'");
  }
}

}  // namespace loden::bench
