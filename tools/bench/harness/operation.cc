#include "loden/tools/bench/harness/operation.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

namespace loden::bench {
namespace {

auto& SetUps() {
  static std::multimap<std::string, std::function<Formulations(const Arguments&)>> set_ups;
  return set_ups;
}

}  // namespace

Operation::Operation(const std::string& name,
                     std::function<Formulations(const Arguments&)> set_up) {
  SetUps().emplace(name, std::move(set_up));
}

Formulations Operation::SetUp(const std::string& name, const Arguments& arguments) {
  Formulations formulations;
  for (auto [entry, end] = SetUps().equal_range(name); entry != end; ++entry) {
    std::ranges::move(entry->second(arguments), std::back_inserter(formulations));
  }
  return formulations;
}

}  // namespace loden::bench
