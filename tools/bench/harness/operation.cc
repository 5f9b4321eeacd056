#include "loden/tools/bench/harness/operation.h"

#include <map>
#include <utility>

namespace loden::bench {
namespace {

auto& SetUps() {
  static std::map<std::string, std::function<Formulations(const Arguments&)>> set_ups;
  return set_ups;
}

}  // namespace

Operation::Operation(const std::string& name,
                     std::function<Formulations(const Arguments&)> set_up) {
  SetUps().emplace(name, std::move(set_up));
}

Formulations Operation::SetUp(const std::string& name, const Arguments& arguments) {
  const auto found = SetUps().find(name);
  return found == SetUps().end() ? Formulations() : found->second(arguments);
}

}  // namespace loden::bench
