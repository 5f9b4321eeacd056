#include "loden/kernels/dense/onednn_matmul.h"

#include <algorithm>
#include <array>
#include <list>
#include <mutex>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "loden/core/cpu/isa.h"
#include "loden/core/fork.h"
#include "loden/kernels/dense/scratch.h"

namespace loden::internal {
namespace {

class ThisThreadOnly final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return 1; }
  bool get_in_parallel() const override { return false; }
  uint64_t get_flags() const override { return 0; }
  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    for (int i = 0; i < count; ++i) body(i, count);
  }
  void wait() override {}
};

// Makes oneDNN plan for one thread. The setting is the calling thread's, and may be the embedder's.
class PlanningForOneThread {
 public:
  PlanningForOneThread() {
    dnnl_threadpool_interop_get_max_concurrency(&outer_);
    dnnl_threadpool_interop_set_max_concurrency(1);
  }
  ~PlanningForOneThread() { dnnl_threadpool_interop_set_max_concurrency(outer_); }
  PlanningForOneThread(const PlanningForOneThread&) = delete;
  PlanningForOneThread& operator=(const PlanningForOneThread&) = delete;

 private:
  int outer_ = 1;
};

using Type = dnnl::memory::data_type;

struct MatrixForm {
  template <typename T>
  MatrixForm(const StridedMatrix<T>& matrix, int64_t rows, int64_t columns)
      : extents{rows, columns},
        strides{matrix.row_stride, matrix.column_stride},
        type(std::is_same_v<T, float> ? Type::f32 : Type::bf16) {}
  friend bool operator==(const MatrixForm&, const MatrixForm&) = default;

  dnnl::memory::desc Describe() const {
    return {{extents[0], extents[1]}, type, {strides[0], strides[1]}};
  }

  std::array<int64_t, 2> extents;
  std::array<int64_t, 2> strides;
  Type type;
};

using Forms = std::array<MatrixForm, 3>;

// Code for one form of product, with all that a call needs. One thread uses it at a time.
class Primitive {
 public:
  Primitive(const dnnl::engine& engine, const Forms& forms)
      : forms_(forms), stream_(dnnl::threadpool_interop::make_stream(engine, &pool_)) {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const dnnl::matmul::primitive_desc plan(engine, forms[0].Describe(), forms[1].Describe(),
                                            forms[2].Describe(), attributes);
    matmul_ = dnnl::matmul(plan);
    scratch_bytes_ = static_cast<int64_t>(plan.scratchpad_desc().get_size());
    memories_ = {dnnl::memory(plan.src_desc(), engine, nullptr),
                 dnnl::memory(plan.weights_desc(), engine, nullptr),
                 dnnl::memory(plan.dst_desc(), engine, nullptr),
                 dnnl::memory(plan.scratchpad_desc(), engine, nullptr)};
  }

  const Forms& forms() const { return forms_; }

  void Run(const Context& ctx, const void* a, const void* b, void* c) const {
    constexpr std::array kRoles = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST,
                                   DNNL_ARG_SCRATCHPAD};
    Scratch<std::byte> scratch(ctx);
    const std::array<const void*, 4> pointers = {a, b, c, scratch.Take(scratch_bytes_)};
    std::array<dnnl_exec_arg_t, 4> arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      memories_[i].set_data_handle(const_cast<void*>(pointers[i]));
      arguments[i] = {kRoles[i], memories_[i].get()};
    }
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(matmul_.get(), stream_.get(), arguments.size(), arguments.data()),
        "could not run a matrix product");
  }

 private:
  Forms forms_;
  ThisThreadOnly pool_;
  dnnl::stream stream_;
  dnnl::matmul matmul_;
  int64_t scratch_bytes_ = 0;
  std::array<dnnl::memory, 4> memories_;
};

// Making a primitive takes longer than running a small one, so the latest ones are kept.
class IdlePrimitives {
 public:
  // A list of one.
  std::list<Primitive> Take(const Forms& forms) {
    std::list<Primitive> taken;
    {
      const std::lock_guard lock(mutex_);
      const auto found = std::ranges::find(idle_, forms, &Primitive::forms);
      if (found != idle_.end()) taken.splice(taken.end(), idle_, found);
    }
    if (taken.empty()) taken.emplace_back(engine_, forms);
    return taken;
  }

  void GiveBack(std::list<Primitive> taken) {
    const std::lock_guard lock(mutex_);
    idle_.splice(idle_.begin(), taken);
    if (idle_.size() > kCapacity) taken.splice(taken.end(), idle_, std::prev(idle_.end()));
  }

 private:
  static constexpr size_t kCapacity = 256;

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  std::mutex mutex_;
  std::list<Primitive> idle_;  // The latest first.
};

void Multiply(const Context& ctx, const Forms& forms, const void* a, const void* b, void* c) {
  try {
    const PlanningForOneThread one_thread;
    auto& idle = PerProcess<IdlePrimitives>();
    std::list<Primitive> taken = idle.Take(forms);
    taken.front().Run(ctx, a, b, c);
    idle.GiveBack(std::move(taken));
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) throw OutOfMemory("oneDNN is out of memory");
    Throw(ErrorCode::kDevice, "oneDNN failed with status ", static_cast<int>(error.status), ": ",
          error.what());
  }
}

}  // namespace

bool HasMatrixUnit() {
  // Each instruction set's code includes the bits of those that it extends.
  constexpr int kNeeded = dnnl_cpu_isa_avx512_core_amx;
  static const bool kPresent = (dnnl_get_effective_cpu_isa() & kNeeded) == kNeeded;
  return kPresent && ActiveIsa() == Isa::kAvx512;
}

template <typename C>
void MultiplyByOneDnn(const Context& ctx, const ProductSize& size,
                      const StridedMatrix<const BFloat16>& a,
                      const StridedMatrix<const BFloat16>& b, const StridedMatrix<C>& c) {
  Multiply(ctx, {{{a, size.m, size.k}, {b, size.k, size.n}, {c, size.m, size.n}}}, a.data, b.data,
           c.data);
}

template void MultiplyByOneDnn(const Context&, const ProductSize&,
                               const StridedMatrix<const BFloat16>&,
                               const StridedMatrix<const BFloat16>&, const StridedMatrix<float>&);
template void MultiplyByOneDnn(const Context&, const ProductSize&,
                               const StridedMatrix<const BFloat16>&,
                               const StridedMatrix<const BFloat16>&,
                               const StridedMatrix<BFloat16>&);

}  // namespace loden::internal
