#include "loden/tools/bench/ours/tensors.h"

#include <stdexcept>

namespace loden::bench {

Context MakeContext(const Arguments& arguments) {
  return Context(Place(arguments.Text("place")),
                 {.thread_pool = MakeThreadPool(static_cast<int>(arguments.Integer("threads")))});
}

DataType DataTypeNamed(const std::string& name) {
  for (int i = 0; i < kDataTypeCount; ++i) {
    if (NameOf(static_cast<DataType>(i)) == name) return static_cast<DataType>(i);
  }
  throw std::invalid_argument("there is no dtype '" + name + "'");
}

DenseTensor Input(const Arguments& arguments, const std::string& name) {
  const DenseTensor bytes = Empty(Context(), {arguments.FileSize(name)}, DataType::kUInt8);
  arguments.Read(name, std::as_writable_bytes(bytes.HostWrite<uint8_t>()));
  return {bytes.storage(), DataTypeNamed(arguments.Text(name + ".dtype")), arguments.Integers(name),
          arguments.Integers(name + ".strides")};
}

Result Describe(const DenseTensor& tensor) {
  const Context cpu;
  const int64_t count = tensor.numel();
  const DenseTensor sample =
      Contiguous(cpu, To(cpu, tensor)).Reshape({count}).Slice(0, 0, count, SampleStep(count));
  return {{tensor.shape().begin(), tensor.shape().end()},
          ToVector<float>(Cast(cpu, sample, DataType::kFloat32))};
}

}  // namespace loden::bench
