#pragma once

#include <functional>
#include <string>

#include "loden/tools/bench/harness/arguments.h"
#include "loden/tools/bench/harness/formulation.h"

namespace loden::bench {

// Defining one at namespace scope teaches a worker the operation that the driver calls `name`:
//
//   const Operation kSum("sum", [](const Arguments& arguments) -> Formulations {
//     const auto x = Input(arguments, "x");  // Not timed.
//     return {Formulate("sum", [=] { return Sum(x); })};
//   });
//
// Several of one name add up their formulations.
class Operation {
 public:
  Operation(const std::string& name, std::function<Formulations(const Arguments&)> set_up);

  // A worker sits out a case by offering no formulation, as it does for an unknown operation.
  static Formulations SetUp(const std::string& name, const Arguments& arguments);
};

}  // namespace loden::bench
