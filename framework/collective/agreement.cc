#include "loden/framework/collective/agreement.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "loden/framework/creation.h"

namespace loden::internal {
namespace {

// Of what a rank says about its calls, once they are known to differ.
constexpr size_t kTextBytes = 512;

// FNV-1a, by words.
uint64_t Fingerprint(const CollectiveList& list) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&](uint64_t word) { hash = (hash ^ word) * 0x100000001b3; };
  for (const CollectiveOperation* operation : list) {
    const CollectiveCall& call = operation->call();
    add(std::to_underlying(call.kind));
    add(std::to_underlying(call.reduction));
    add(call.peer);
    add(std::to_underlying(call.tensor().dtype()));
    add(call.tensor().rank());
    for (const int64_t extent : call.tensor().shape()) add(extent);
  }
  return hash;
}

std::string Describe(const CollectiveCall& call) {
  static constexpr std::array kReductions = {"sum", "product", "min", "max", "mean"};
  std::string text(NameOf(call.kind));
  if (call.kind == Collective::kBarrier) return text;
  if (IsReduction(call.kind))
    text += StrCat(" (", kReductions[std::to_underlying(call.reduction)], ')');
  text += StrCat(" of ", call.tensor().dtype(), ' ', call.tensor().shape());
  const bool has_root = call.kind == Collective::kBroadcast || call.kind == Collective::kReduce;
  return has_root ? StrCat(text, " with root ", call.peer) : text;
}

DenseTensor Describe(const CollectiveList& list) {
  std::vector<std::string> calls;
  for (const CollectiveOperation* operation : list) calls.push_back(Describe(operation->call()));
  const std::string text =
      list.size() == 1 ? calls[0] : StrCat("a group of ", list.size(), ": ", StrJoin(calls));
  std::vector<uint8_t> bytes(text.begin(), text.end());
  bytes.resize(kTextBytes - 1);
  bytes.push_back(0);
  return FromVector(bytes);
}

CollectiveOperation Gathering(const CollectiveList& list, const DenseTensor& mine) {
  const Context& ctx = list[0]->engine_context();
  return {list[0]->supervisor(), ctx, {.kind = Collective::kAllGather, .input = To(ctx, mine)}};
}

}  // namespace

void RequireAgreement(std::span<const CollectiveList> lists) {
  std::vector<CollectiveOperation> fingerprints;
  fingerprints.reserve(lists.size());
  for (const CollectiveList& list : lists) {
    fingerprints.push_back(Gathering(list, FromVector<uint64_t>({Fingerprint(list)})));
  }
  CollectiveOperation::Start(fingerprints);

  std::vector<CollectiveOperation> texts;
  size_t odd_rank = 0;
  for (size_t i = 0; i < lists.size(); ++i) {
    const std::vector<uint64_t> all = ToVector<uint64_t>(*fingerprints[i].call().output);
    const auto odd = std::ranges::find_if(all, [&](uint64_t each) { return each != all[0]; });
    if (odd == all.end()) continue;
    if (texts.empty()) odd_rank = odd - all.begin();
    texts.push_back(Gathering(lists[i], Describe(lists[i])));
  }
  if (texts.empty()) return;

  CollectiveOperation::Start(texts);
  const std::vector<uint8_t> all = ToVector<uint8_t>(*texts[0].call().output);
  const auto* text = reinterpret_cast<const char*>(all.data());
  Throw(ErrorCode::kInvalidArgument, "rank 0 calls ", text, ", but rank ", odd_rank, " calls ",
        text + odd_rank * kTextBytes);
}

}  // namespace loden::internal
