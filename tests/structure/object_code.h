#pragma once

// Reads x86-64 libraries through the toolchain's objdump.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace loden::test {

struct Instruction {
  uint64_t address;
  std::string mnemonic;
  std::string operands;
};

struct Function {
  // Each from the target of a backward jump to that jump, with no other loop or way out but a
  // conditional jump.
  std::vector<std::span<const Instruction>> InnermostLoops() const;

  std::string name;  // Demangled.
  std::vector<Instruction> instructions = {};
};

std::vector<Function> Disassemble(const std::string& library);

// The libraries that the dynamic linker loads with it.
std::vector<std::string> NeededLibraries(const std::string& library);

}  // namespace loden::test
