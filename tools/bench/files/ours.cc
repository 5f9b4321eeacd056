// Loden's side of the `files` suite. driver/suites/files.py describes the cases.

#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <fstream>

#include "loden/framework/creation.h"
#include "loden/framework/io/files.h"
#include "loden/tools/bench/harness/operation.h"

namespace loden::bench {
namespace {

using Tensors = std::vector<NamedTensor>;

struct Setting {
  explicit Setting(const Arguments& arguments)
      : ctx(Place(),
            {.thread_pool = MakeThreadPool(static_cast<int>(arguments.Integer("threads")))}),
        options{.compress = arguments.Text("format") == "npz_compressed"},
        extension(arguments.Text("extension")) {}

  Context ctx;
  SaveOptions options;
  std::string extension;
};

Tensors MakeTensors(const Arguments& arguments) {
  const std::vector<float> pattern = arguments.Array<float>("pattern");
  Tensors tensors;
  size_t next = 0;
  for (int64_t index = 0; index < arguments.Integer("count"); ++index) {
    const DenseTensor tensor = Empty(Context(), {arguments.Integer("elements")});
    for (std::span rest = tensor.HostWrite<float>(); !rest.empty();) {
      const size_t count = std::min(rest.size(), pattern.size() - next);
      std::ranges::copy(std::span(pattern).subspan(next, count), rest.begin());
      rest = rest.subspan(count);
      next = (next + count) % pattern.size();
    }
    tensors.emplace_back(std::format("layer.{:05}.weight", index), tensor);
  }
  return tensors;
}

Result Describe(const Tensors& tensors) {
  const int64_t elements = DenseValues(tensors.at(0).tensor).numel();
  const int64_t total = std::ssize(tensors) * elements;
  Result result = {.shape = {std::ssize(tensors), elements}, .values = {}};
  for (int64_t at = 0, step = SampleStep(total); at < total; at += step) {
    result.values.push_back(
        DenseValues(tensors[at / elements].tensor).HostRead<float>()[at % elements]);
  }
  return result;
}

int64_t StatusBytes(std::string_view field) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != field) {
  }
  int64_t kilobytes = 0;
  LODEN_REQUIRE(status >> kilobytes, kNotFound, "the kernel reports no ", field);
  return kilobytes << 10;
}

// How far the process's resident memory rises during the call, with every cache emptied first.
int64_t PeakDuring(const std::function<void()>& call) {
  DefaultAllocator()->Release();
  malloc_trim(0);
  LODEN_REQUIRE(std::ofstream("/proc/self/clear_refs") << "5" << std::flush, kFailedPrecondition,
                "cannot reset the peak of resident memory");
  const int64_t before = StatusBytes("VmRSS:");
  call();
  return StatusBytes("VmHWM:") - before;
}

// The peers are set up after Loden, and load the file that it leaves.
const Operation kLoad("load", [](const Arguments& arguments) -> Formulations {
  const Setting setting(arguments);
  const std::string path = "input" + setting.extension;
  std::filesystem::remove(path);
  SaveTensors(setting.ctx, path, MakeTensors(arguments), setting.options);
  const auto load = [=] { return LoadTensors(setting.ctx, path); };
  Formulation formulation = Formulate("LoadTensors", load, Describe);
  formulation.peak_memory = [=] { return PeakDuring(load); };
  return {formulation};
});

const Operation kSave("save", [](const Arguments& arguments) -> Formulations {
  const Setting setting(arguments);
  const std::string path = "output" + setting.extension;
  const auto tensors = std::make_shared<const Tensors>(MakeTensors(arguments));
  const auto save = [=] { SaveTensors(setting.ctx, path, *tensors, setting.options); };
  const auto time = [=](int64_t calls) {
    std::chrono::nanoseconds total{};
    for (int64_t call = 0; call < calls; ++call) {
      total += TimeCalls(1, save);
      std::filesystem::remove(path);
    }
    return total;
  };
  const auto result = [=] {
    save();
    const Result loaded = Describe(MapTensors(path));
    std::filesystem::remove(path);
    return loaded;
  };
  const int64_t bytes = arguments.Integer("count") * arguments.Integer("elements") * sizeof(float);
  return {{"SaveTensors", result, time, [=] { return bytes + PeakDuring([&] { time(1); }); }}};
});

}  // namespace
}  // namespace loden::bench
