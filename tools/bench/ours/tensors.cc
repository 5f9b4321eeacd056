#include "loden/tools/bench/ours/tensors.h"

#include <stdexcept>

namespace loden::bench {

Context MakeContext(const Arguments& arguments) {
  return Context(Place(arguments.Text("place")),
                 {.thread_pool = MakeThreadPool(static_cast<int>(arguments.Integer("threads")))});
}

Formulation Queued(const Context& ctx, Formulation formulation) {
  if (ctx.place().is_cpu()) return formulation;
  formulation.time = [ctx, queue = formulation.time](int64_t calls) {
    return TimeCalls(1, [&] {
      queue(calls);
      ctx.Synchronize();
    });
  };
  return formulation;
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
  const Context ctx(arguments.Text("place"));
  const DataType dtype = DataTypeNamed(arguments.Text(name + ".dtype"));
  DenseTensor memory = To(ctx, bytes);
  if (arguments.Has(name + ".elements")) {
    const DenseTensor period(memory.storage(), dtype,
                             {bytes.numel() / static_cast<int64_t>(SizeOf(dtype))});
    const int64_t repeats = arguments.Integer(name + ".elements") / period.numel() + 1;
    memory = Clone(ctx, period.BroadcastTo({repeats, period.numel()}));
  }
  return {memory.storage(), dtype, arguments.Integers(name), arguments.Integers(name + ".strides")};
}

Result Describe(const DenseTensor& tensor) {
  const Context cpu;
  const int64_t count = tensor.numel();
  const Context ctx(tensor.place());
  const DenseTensor sample = Contiguous(
      ctx, Contiguous(ctx, tensor).Reshape({count}).Slice(0, 0, count, SampleStep(count)));
  return {{tensor.shape().begin(), tensor.shape().end()},
          ToVector<float>(Cast(cpu, To(cpu, sample), DataType::kFloat32))};
}

}  // namespace loden::bench
