#pragma once

#include <span>

#include "loden/framework/operators/schema.h"

namespace loden::internal {

// The LoD that a dense kernel's results keep when it is called with ragged tensors.
class KeptLoD {
 public:
  // Throws unless the arguments' rows line up, as their parameters' RaggedUse says they must.
  KeptLoD(const Schema& schema, std::span<const Value* const> arguments);

  void PutOn(Values& results) const;

 private:
  const LoD* lod_ = nullptr;
  int outputs_ = 0;
};

}  // namespace loden::internal
