#pragma once

// What the devices' ways of ranking keys share.

#include <cstdint>

#include "loden/framework/math/basic.h"
#include "loden/framework/patterns/device/divider.h"
#include "loden/framework/patterns/segments.h"

namespace loden::device {

// Batches of keys that `segments` each divide alike into runs, as `kept` does the results.
template <typename Key>
struct RunsOfKeys {
  struct Run {
    LODEN_HOST_DEVICE explicit operator bool() const { return kept > 0; }

    int64_t number = 0;
    int64_t first = 0;  // Among all the keys.
    int64_t length = 0;
    int64_t* out = nullptr;
    int64_t kept = 0;
  };

  int64_t key_count() const { return batches * rows.divisor(); }
  int64_t run_count() const { return batches * segments.count; }

  LODEN_HOST_DEVICE Key operator[](int64_t i) const { return Min(keys[i], limit); }

  LODEN_HOST_DEVICE Run At(int64_t batch, int64_t segment) const {
    const int64_t begin = segments.begin(segment);
    const int64_t first_kept = kept.begin(segment);
    return {batch * segments.count + segment, batch * rows.divisor() + begin,
            segments.end(segment) - begin, out + batch * kept_rows + first_kept,
            kept.end(segment) - first_kept};
  }

  LODEN_HOST_DEVICE Run Holding(int64_t i) const {
    const auto [batch, row] = rows.Split(i);
    return At(batch, segments.count == 1 ? 0 : segments.Holding(row));
  }

  const Key* keys;
  Key limit;
  int64_t batches;
  Divider rows;
  Segments segments;
  Segments kept;
  int64_t kept_rows;
  int64_t* out;
};

}  // namespace loden::device
