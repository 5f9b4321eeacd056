#pragma once

#include <cstdint>

#include "loden/framework/context.h"
#include "loden/framework/patterns/segments.h"

namespace loden::cpu {

// "rank_keys", for `batches` runs of keys that `segments` each divide alike, as `kept` does the
// positions.
template <typename Key>
void RankKeys(const Context& ctx, const Key* keys, int64_t batches, const Segments& segments,
              const Segments& kept, int64_t* positions);

}  // namespace loden::cpu
