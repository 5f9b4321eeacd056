// A loop that stops vectorising still gives right answers, and leaked AVX fails only on an old
// processor. So these tests read the machine code.

#include "object_code.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string_view>

#include "loden/core/error.h"

namespace loden::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Words = std::vector<std::string_view>;

constexpr const char* kCore = "libloden.so";
constexpr const char* kKernels = "libloden_kernels.so";
constexpr const char* kPlugin = "tests/kernels/libswish.so";
constexpr const char* kBadCode = "tests/structure/libbad_code.so";

struct Target {
  // Whether only a processor that has this instruction set ever enters the function.
  bool Owns(std::string_view function) const {
    return function.starts_with(runner) ||
           function.substr(0, function.find('(')).contains(highway_namespace);
  }

  std::string_view runner;
  std::string_view highway_namespace;
  std::string_view widest_register;
};

constexpr Target kAvx2{"void loden::internal::RunAvx2<", "::N_AVX2::", "%ymm"};
constexpr Target kAvx512{"void loden::internal::RunAvx512<", "::N_AVX3::", "%zmm"};

bool Contains(std::string_view text, std::string_view part) { return text.contains(part); }

const std::vector<Function>& FunctionsOf(const char* library) {
  static std::map<std::string, std::vector<Function>> read;
  if (!read.contains(library)) read[library] = Disassemble(library);
  return read[library];
}

// The functions that have instructions which the processors that enter them may lack.
std::vector<std::string> Leaks(const char* library) {
  std::vector<std::string> leaks;
  for (const Function& function : FunctionsOf(library)) {
    if (kAvx512.Owns(function.name)) continue;
    const bool has_avx2 = kAvx2.Owns(function.name);
    const auto is_beyond = [&](const Instruction& instruction) {
      return Contains(instruction.operands, "%zmm") || Contains(instruction.operands, "%k") ||
             (!has_avx2 && instruction.mnemonic.starts_with('v'));
    };
    if (std::ranges::any_of(function.instructions, is_beyond)) leaks.push_back(function.name);
  }
  return leaks;
}

// Every function whose name has all of `name_parts` must have `count` loops with a packed
// instruction that starts with one of `mnemonics`.
struct HotLoops {
  const char* library;
  Words name_parts;
  Words mnemonics;
  int count = 1;
  bool full_width = true;
};

int CountVectorLoops(const Function& function, const HotLoops& hot, const Target& target) {
  const auto does_the_work = [&](const Instruction& instruction) {
    const std::string& name = instruction.mnemonic;
    return !name.ends_with("ss") && !name.ends_with("sd") &&
           (!hot.full_width || Contains(instruction.operands, target.widest_register)) &&
           std::ranges::any_of(hot.mnemonics, [&](auto start) { return name.starts_with(start); });
  };
  return static_cast<int>(std::ranges::count_if(function.InnermostLoops(), [&](auto loop) {
    return std::ranges::any_of(loop, does_the_work);
  }));
}

std::vector<std::string> Shortfalls(const HotLoops& hot) {
  std::vector<std::string> shortfalls;
  for (const Target& target : {kAvx2, kAvx512}) {
    bool found = false;
    for (const Function& function : FunctionsOf(hot.library)) {
      const auto is_in_name = [&](auto part) { return Contains(function.name, part); };
      if (!target.Owns(function.name) || function.name.ends_with(".cold]") ||
          !std::ranges::all_of(hot.name_parts, is_in_name)) {
        continue;
      }
      found = true;
      const int loops = CountVectorLoops(function, hot, target);
      if (loops < hot.count)
        shortfalls.push_back(StrCat(loops, " vector loops in ", function.name));
    }
    if (!found) shortfalls.push_back(StrCat("no ", target.runner, StrJoin(hot.name_parts), '>'));
  }
  return shortfalls;
}

class ObjectCode : public testing::Test {
#ifndef __x86_64__
  void SetUp() override { GTEST_SKIP() << "these tests read x86-64 code"; }
#endif
};

TEST_F(ObjectCode, HotLoopsAreVectorised) {
  const Words arithmetic = {"vadd", "vmul", "vfmadd", "vmax", "vmin", "vcmp"};
  // A reduction has loops for adjacent, wide and several kinds of narrow rows, with ids and
  // without.
  constexpr int kReductionLoops = 6;
  const std::vector<HotLoops> all = {
      {kKernels, {"MapLoop<loden::Plus, loden::TypeList<float>"}, {"vaddps"}},
      {kKernels, {"MapLoop<loden::Plus, loden::TypeList<double>"}, {"vaddpd"}},
      {kKernels, {"MapLoop<loden::Plus, loden::TypeList<int>"}, {"vpaddd"}},
      {kKernels, {"MapLoop<loden::GeluOf"}, {"vfmadd"}},
      // Every element-wise functor on floats.
      {kKernels, {"MapLoop<", "loden::TypeList<float"}, {"v"}},
      {kKernels, {"MapLoop<", "loden::TypeList<loden::BFloat16"}, {"v"}},
      {kPlugin, {"MapLoop<", "SwishFunctor"}, {"vdiv"}},
      {kCore, {"WidenFloat16"}, {"vcvtph2ps"}},
      {kCore, {"NarrowFloat16"}, {"vcvtps2ph"}},
      {kCore, {"ConvertTyped<float, loden::BFloat16>"}, {"vpslld"}},
      {kCore, {"ConvertTyped<loden::BFloat16, float>"}, {"vpaddd"}},
      // Every row-wise functor has a reducing pass, and most have more.
      {kKernels, {"RowLoop<", "OperandOf<float"}, arithmetic},
      {kKernels, {"AcrossRowsLoop<", "OperandOf<float"}, arithmetic},
      {kKernels, {"RowLoop<", "SoftmaxRow", "OperandOf<float"}, arithmetic, 3},
      // Sum, and each kind of pooling.
      {kKernels, {"SegmentReduction<float, float,", "::Do("}, arithmetic, kReductionLoops},
      {kKernels, {"SegmentReduction<", "Float16,", "::Do("}, arithmetic, kReductionLoops},
  };
  for (const HotLoops& hot : all) EXPECT_THAT(Shortfalls(hot), IsEmpty());
}

TEST_F(ObjectCode, WideInstructionsStayBehindTheirDispatch) {
  for (const char* library : {kCore, kKernels, kPlugin}) EXPECT_THAT(Leaks(library), IsEmpty());
}

TEST_F(ObjectCode, BothFaultsAreFoundInABadLibrary) {
  EXPECT_THAT(Shortfalls({kBadCode, {"RunningTotal"}, {"vadd"}, 1, false}),
              testing::ElementsAre(HasSubstr("0 vector loops in void loden::internal::RunAvx2"),
                                   HasSubstr("0 vector loops in void loden::internal::RunAvx512")));
  EXPECT_THAT(Shortfalls({kBadCode, {"Renamed"}, {"vadd"}}), testing::SizeIs(2));
  EXPECT_THAT(Leaks(kBadCode), testing::ElementsAre(HasSubstr("LeaksAvx")));
}

}  // namespace
}  // namespace loden::test
