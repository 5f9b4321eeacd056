"""A model of what eager float32 training of a transformer allocates and frees."""

from dataclasses import dataclass

from . import draw
from .case import Rng
from .traces import Trace

STEPS = 6
FLOAT = 4
HEAD_WIDTH = 64


@dataclass(frozen=True)
class Transformer:
    layers: int
    width: int
    vocabulary: int
    tokens: int  # The most in a batch.
    sequence_lengths: tuple[int, int]

    def train(self, rng: Rng) -> Trace:
        """Some steps with Adam, each with its own batch size and sequence length."""
        trace = Trace()
        for size in self._parameters() * 3:  # The weights, and Adam's two moments.
            trace.allocate(size)
        full_step = rng.integers(STEPS)
        for step, length in enumerate(draw.sizes(rng, *self.sequence_lengths, STEPS)):
            tokens = self.tokens * (1.0 if step == full_step else rng.uniform(0.4, 1.0))
            self._step(trace, max(1, round(tokens / length)), length)
        return trace

    def _linears(self) -> list[tuple[int, int]]:
        """The inputs and outputs of a layer's matrices."""
        width = self.width
        return [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]

    def _parameters(self) -> list[int]:
        layer = [size for ins, outs in self._linears() for size in (ins * outs, outs)]
        layer += [self.width] * 4  # Two layer norms.
        return [FLOAT * size for size in [self.vocabulary * self.width, *layer * self.layers]]

    def _operators(self, batch: int, length: int) -> list["_Operator"]:
        tokens, width = batch * length, self.width
        hidden = tokens * width
        scores = batch * (width // HEAD_WIDTH) * length * length
        qkv, project, widen, narrow = (
            _Operator(tokens * outs, parameters=(ins * outs, outs), keeps_input=True)
            for ins, outs in self._linears()
        )
        norm = _Operator(hidden, (width, width), saved=(tokens, tokens), keeps_input=True)
        dropout = _Operator(hidden, saved=(hidden // FLOAT,))
        residual = _Operator(hidden)
        attention = [
            _Operator(scores, keeps_input=True),  # Queries times keys.
            _Operator(scores),  # Softmax.
            _Operator(hidden, keeps_input=True),  # Weights times values.
            _Operator(hidden),  # The heads, joined.
        ]
        gelu = _Operator(4 * hidden, keeps_input=True)
        layer = [norm, qkv, *attention, project, dropout, residual]
        layer += [norm, widen, gelu, narrow, dropout, residual]
        table = (self.vocabulary * width,)
        logits = tokens * self.vocabulary
        return [
            _Operator(hidden, table, keeps_input=True),  # Embedding.
            *layer * self.layers,
            _Operator(logits, table, keeps_input=True),
            _Operator(logits),  # Log-softmax.
            _Operator(1, keeps_input=True),  # The loss.
        ]

    def _step(self, trace: Trace, batch: int, length: int) -> None:
        def floats(count: int) -> int:
            return trace.allocate(FLOAT * count)

        tape = []
        size = 2 * batch * length  # The ids are int64.
        value = floats(size)
        for operator in self._operators(batch, length):
            output = floats(operator.output)
            kept = [floats(count) for count in operator.saved]
            if operator.keeps_input:
                kept.append(value)
            else:
                trace.free(value)
            tape.append((operator, size, kept))
            value, size = output, operator.output

        gradients = []
        for operator, input_size, kept in reversed(tape):
            input_gradient = floats(input_size)
            gradients += [(floats(count), count) for count in operator.parameters]
            trace.free(value, *kept)
            value = input_gradient
        trace.free(value)

        for _, count in gradients:  # Adam's temporaries.
            trace.free(floats(count), floats(count))
        trace.free(*(slot for slot, _ in gradients))


@dataclass(frozen=True)
class _Operator:
    """Sizes are in floats."""

    output: int
    parameters: tuple[int, ...] = ()
    saved: tuple[int, ...] = ()  # What it makes for its backward pass.
    keeps_input: bool = False
