#pragma once

#include <iosfwd>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "loden/framework/io/files.h"

namespace loden::cli {

struct Console {
  std::istream& in;
  std::ostream& out;
  std::ostream& err;
  bool err_is_terminal = false;
};

// Runs the tool on the words after its name. Returns 0, 1 for a failure, or 2 for wrong usage.
int Run(std::span<const std::string> words, const Console& console);

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A command's words, sorted into operands and options.
struct Arguments {
  bool Has(const std::string& option) const { return options.contains(option); }
  std::vector<std::string> All(const std::string& option) const;
  std::optional<FileFormat> Format(const std::string& option) const;

  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> options;
};

// The first operand, as the options for input say. "-" is standard input.
TensorFile OpenInput(const Arguments& arguments, const Console& console);

// Each returns the exit status.
int Inspect(const Arguments& arguments, const Console& console);
int Convert(const Arguments& arguments, const Console& console);
int Info(const Arguments& arguments, const Console& console);

}  // namespace loden::cli
