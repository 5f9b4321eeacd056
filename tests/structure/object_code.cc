#include "object_code.h"

#include <cstdlib>
#include <sstream>

#include "loden/core/error.h"
#include "loden/tests/kit/process.h"

namespace loden::test {
namespace {

std::istringstream Objdump(std::vector<std::string> arguments) {
  const char* variable = std::getenv("LODEN_COMPILER");
  LODEN_REQUIRE(variable != nullptr, kNotFound, "LODEN_COMPILER is not set: run this under Bazel");
  const std::string compiler = variable;
  arguments.insert(arguments.begin(), compiler.substr(0, compiler.rfind("gcc")) + "objdump");
  Outcome outcome = RunProgram(arguments);
  LODEN_REQUIRE(outcome.exit_code == 0, kFailedPrecondition, outcome.output);
  return std::istringstream(std::move(outcome.output));
}

uint64_t Hex(const std::string& text) { return std::strtoull(text.c_str(), nullptr, 16); }

}  // namespace

std::vector<std::span<const Instruction>> Function::InnermostLoops() const {
  std::vector<std::span<const Instruction>> loops;
  auto earliest = instructions.begin();
  for (auto last = instructions.begin(); last != instructions.end(); ++last) {
    const bool jumps_back = last->mnemonic.starts_with('j') && Hex(last->operands) <= last->address;
    if (!jumps_back && last->mnemonic != "jmp" && last->mnemonic != "ret") continue;
    for (auto first = earliest; jumps_back && last->mnemonic != "jmp" && first != last; ++first) {
      if (first->address == Hex(last->operands)) loops.emplace_back(first, last + 1);
    }
    earliest = last + 1;
  }
  return loops;
}

std::vector<Function> Disassemble(const std::string& library) {
  std::istringstream listing = Objdump({"-d", "-C", "--no-show-raw-insn", library});
  std::vector<Function> functions;
  for (std::string line; std::getline(listing, line);) {
    if (const size_t tab = line.find(":\t"); tab != std::string::npos) {
      // "  2b43f:\tjle    2b4d7 <name+0xb7>"
      std::istringstream words(line.substr(tab + 2, line.find('<') - tab - 2));
      Instruction& instruction = functions.back().instructions.emplace_back();
      instruction.address = Hex(line);
      words >> instruction.mnemonic >> instruction.operands;
    } else if (line.ends_with(">:")) {
      // "000000000002b420 <name>:"
      const size_t start = line.find('<') + 1;
      functions.push_back({line.substr(start, line.size() - 2 - start)});
    }
  }
  return functions;
}

std::vector<std::string> NeededLibraries(const std::string& library) {
  std::istringstream headers = Objdump({"-p", library});
  std::vector<std::string> needed;
  for (std::string word; headers >> word;) {
    if (word == "NEEDED") headers >> needed.emplace_back();
  }
  return needed;
}

}  // namespace loden::test
