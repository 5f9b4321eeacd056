"""Memory, launches and copies."""

import itertools

import torch  # type: ignore[import-not-found]

from .case import Case, Formulation, Formulations, Tensor, operation


@operation("allocate_blocks")
def _allocate(c: Case) -> Formulations:
    sizes, device, byte = c.integers("sizes"), torch.device(c.device), torch.uint8
    yield Formulation(
        "empty",
        lambda: [torch.empty(size, dtype=byte, device=device) for size in sizes],
        lambda blocks: torch.zeros(len(blocks)),
    )
    if device.type != "cuda":
        return
    allocate = torch._C._cuda_cudaCachingAllocator_raw_alloc
    free = torch._C._cuda_cudaCachingAllocator_raw_delete
    streams = itertools.repeat(torch.cuda.current_stream().cuda_stream)
    yield Formulation(
        "caching_allocator",
        lambda: [*map(free, [*map(allocate, sizes, streams)])],
        lambda blocks: torch.zeros(len(blocks)),
        plain_calls=2 * len(sizes) + 4,  # The lists and the maps cost as much.
    )


@operation("launch")
def _launch(c: Case) -> Formulations:
    x, y, total, launches = c["x"], c["y"], c["x"], range(c.integer("launches"))
    wait = torch.cuda.current_stream().synchronize if x.is_cuda else int

    def launch() -> Tensor:
        for _ in launches:
            torch.add(x, y, out=total)
        wait()
        return total

    yield Formulation("add", launch, plain_calls=2)


def _host_buffer(c: Case, x: Tensor) -> Tensor:
    is_pinned = c.arguments["memory"] == "pinned" and x.is_cuda
    return torch.empty(x.shape, dtype=x.dtype, pin_memory=is_pinned)


@operation("upload", "download", "device_copy")
def _copy(c: Case) -> Formulations:
    source = c["x"]
    if c.is_reference:
        yield Formulation("source", lambda: source)
    target = _host_buffer(c, source) if c.operation == "download" else torch.zeros_like(source)
    if c.operation == "upload":
        source = _host_buffer(c, source).copy_(source)
    yield Formulation("copy_", lambda: target.copy_(source, True))
