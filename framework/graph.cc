#include "loden/framework/graph.h"

#include "loden/core/backend_extensions.h"
#include "loden/core/capture.h"
#include "loden/core/error.h"
#include "loden/memory/recording.h"

namespace loden {
namespace {

constinit thread_local int open_steps = 0;

struct StepScope {
  StepScope() { ++open_steps; }
  ~StepScope() { --open_steps; }
};

std::unique_ptr<NativeGraph> Capture(GraphCapturer& capturer, const Context& on,
                                     FunctionRef<void(const Context&)> step) {
  capturer.BeginCapture(on.stream().native());
  try {
    const StepScope scope;
    step(on);
  } catch (...) {
    try {
      capturer.EndCapture(on.stream().native());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the step's own error says more.
    }
    throw;
  }
  return capturer.EndCapture(on.stream().native());
}

}  // namespace

// The recorded kernels report failures to the stream that they were captured on. The stream that
// replays them takes those on by waiting for it once.
class Graph::State {
 public:
  State(GraphCapturer& capturer, const Context& ctx, const Context& on,
        FunctionRef<void(const Context&)> step)
      : stream_(ctx.stream()), recording_(on.stream()), native_(Capture(capturer, on, step)) {
    recording_.Close();
    stream_.Wait(on.stream().Record());
  }

  ~State() {
    try {
      recording_.stream().WaitForReuse(stream_.Record());  // It must last as long as the replays.
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device is lost, or a parent's.
    }
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void Replay() {
    // Inside a step it would run at once, and be missing from that step's graph.
    if (open_steps > 0 || IsCapturing(stream_)) ThrowNotCapturable("the replay of another");
    recording_.PrepareReplay(stream_);
    native_->Launch(stream_.native());
  }

 private:
  const Stream stream_;
  internal::Recording recording_;
  const std::unique_ptr<NativeGraph> native_;
};

Graph::Graph(const Context& ctx, FunctionRef<void(const Context&)> step) {
  auto* capturer = ExtensionOf<GraphCapturer>(ctx.place());
  LODEN_REQUIRE(capturer != nullptr, kInvalidArgument, ctx.place(), " cannot capture graphs");
  RefuseIfCapturing(ctx.stream(), "the capture of another");
  state_ = std::make_unique<State>(*capturer, ctx, ctx.WithNewStream(), step);
}

Graph::~Graph() = default;
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;

void Graph::Replay() {
  LODEN_REQUIRE(state_ != nullptr, kFailedPrecondition, "the graph has been moved from");
  state_->Replay();
}

}  // namespace loden
