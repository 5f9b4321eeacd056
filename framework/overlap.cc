#include "loden/framework/overlap.h"

#include <functional>

#include "loden/core/backend.h"

namespace loden {

bool MayOverlap(const DenseTensor& a, const DenseTensor& b) {
  const std::span<const std::byte> x = a.UnorderedExtent();
  const std::span<const std::byte> y = b.UnorderedExtent();
  return std::less()(x.data(), y.data() + y.size()) && std::less()(y.data(), x.data() + x.size()) &&
         a.place() == b.place() && a.place().backend().traits().holds_data;
}

bool AreSameElements(const DenseTensor& a, const DenseTensor& b) {
  return a.UnorderedExtent().data() == b.UnorderedExtent().data() && a.dtype() == b.dtype() &&
         a.shape() == b.shape() && a.strides() == b.strides() && a.place() == b.place();
}

void RequireApart(const DenseTensor& a, const DenseTensor& b) {
  // Views with gaps, such as two halves of each row, may interleave.
  const auto has_gaps = [](const DenseTensor& view) {
    return std::ssize(view.UnorderedExtent()) > view.numel() * SizeOf(view.dtype());
  };
  const bool may_interleave =
      has_gaps(a) && has_gaps(b) && a.UnorderedExtent().data() != b.UnorderedExtent().data();
  LODEN_REQUIRE(may_interleave || !MayOverlap(a, b), kInvalidArgument, "two outputs, of shapes ",
                a.shape(), " and ", b.shape(), ", overlap");
}

}  // namespace loden
