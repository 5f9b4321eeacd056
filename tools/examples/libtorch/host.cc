// libtorch as the host framework: it lends Loden its tensors and its allocator, calls a ragged
// operator and takes the result back. The program fails if values were copied or memory leaked.

#include <ATen/DLConvertor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>

#include <atomic>
#include <exception>
#include <memory>
#include <print>
#include <string_view>
#include <utility>

#include "loden/framework/dlpack/dlpack.h"
#include "loden/kernels/sequence/pool.h"
#include "loden/memory/allocators/function_allocator.h"

namespace {

std::atomic<int> blocks_on_loan = 0;
std::atomic<void*> latest_block = nullptr;

std::shared_ptr<loden::Allocator> LendAllocator(c10::Allocator* torch) {
  return std::make_shared<loden::FunctionAllocator>(
      loden::Place(),
      [torch](size_t bytes, size_t alignment, const loden::Stream& /*stream*/) {
        LODEN_REQUIRE(alignment <= c10::gAlignment, kInvalidArgument, "libtorch cannot align to ",
                      alignment, " bytes");
        void* block = latest_block = torch->raw_allocate(bytes);
        ++blocks_on_loan;
        return block;
      },
      [torch](void* block, size_t /*bytes*/) {
        torch->raw_deallocate(block);
        --blocks_on_loan;
      });
}

loden::DLPackTensor Lend(const at::Tensor& tensor) {
  return loden::DLPackTensor(at::toDLPackVersioned(tensor));
}

loden::LoDTensor LendRagged(const at::Tensor& values, const at::Tensor& offsets) {
  loden::RaggedDLPack ragged{Lend(values), {}};
  ragged.offsets.push_back(Lend(offsets));
  return loden::FromDLPack(std::move(ragged));
}

at::Tensor TakeBack(const loden::DenseTensor& tensor) {
  return at::fromDLPackVersioned(loden::ToDLPack(tensor).release());
}

void Check(bool holds, std::string_view claim) {
  LODEN_REQUIRE(holds, kFailedPrecondition, "it is not true that ", claim);
  std::println("ok: {}", claim);
}

void Run() {
  const loden::Context ctx(loden::Place(), {.allocator = LendAllocator(c10::GetCPUAllocator())});
  const at::Tensor words = at::randn({9, 64});
  const at::Tensor offsets = at::tensor({0, 3, 7, 9}, at::kLong);

  at::Tensor sentences;
  {
    const loden::LoDTensor ragged = LendRagged(words, offsets);
    Check(ragged.values().Read<float>(ctx) == words.const_data_ptr(),
          "Loden reads libtorch's rows");
    sentences = TakeBack(loden::SequencePool(ctx, ragged, loden::Pool::kMean).values());
  }
  Check(at::allclose(sentences, at::segment_reduce(words, "mean", {}, {}, offsets), 1e-5, 1e-6),
        "the means are those of segment_reduce");
  Check(blocks_on_loan == 1 && sentences.const_data_ptr() == latest_block,
        "the result is the one block that Loden took from libtorch's allocator");
  Check(words.use_count() == 1 && words.storage().use_count() == 1 && offsets.use_count() == 1 &&
            offsets.storage().use_count() == 1,
        "Loden has let go of the inputs");
  sentences.reset();
  Check(blocks_on_loan == 0, "dropping the result frees its block");
}

}  // namespace

int main() try {
  Run();
  return 0;
} catch (const std::exception& error) {
  std::println(stderr, "host: {}", error.what());
  return 1;
}
