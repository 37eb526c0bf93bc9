"""What an operation of the backend returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from .. import _native


def current_beside(stream: torch.cuda.Stream) -> torch.Stream:
    """The current stream of the same GPU. torch's public ways to it take microseconds."""
    return torch._C._accelerator_getStream(stream.device_index)


class Finished(dist.Work):
    """The host has waited for it, or it is on the caller's own stream."""

    def __init__(self, outputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self._outputs = list(outputs)

    def is_completed(self) -> bool:
        return True

    def is_success(self) -> bool:
        return True  # a failure has raised, or ends the job

    def wait(self, timeout: Any = None) -> bool:
        return True

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def result(self) -> list[torch.Tensor]:
        return self._outputs

    def get_future(self) -> torch.futures.Future:
        self.wait()
        future = torch.futures.Future(devices=list({x.device for x in self._outputs if x.is_cuda}))
        future.set_result(self._outputs)  # for CUDA tensors, as of this point in the current stream
        return future


class OnStream(Finished):
    """All that `stream` has been given so far. Waiting holds up the current stream, and never the host."""

    def __init__(self, outputs: Sequence[torch.Tensor], stream: torch.cuda.Stream) -> None:
        super().__init__(outputs)
        self._stream = stream
        self._event = torch.Stream.record_event(stream)  # quicker than the override in torch.cuda

    def is_completed(self) -> bool:
        return bool(self._event.query())

    def wait(self, timeout: Any = None) -> bool:
        self._event.wait(current_beside(self._stream))
        return True

    def get_future(self) -> torch.futures.Future:
        with torch.cuda.stream(self._stream):
            return super().get_future()


class OnHost(Finished):
    """Sends and receives of host memory."""

    def __init__(self, outputs: Sequence[torch.Tensor], pending: Sequence[_native.PendingCall]) -> None:
        super().__init__(outputs)
        self._pending = pending

    def is_completed(self) -> bool:
        return all(call.is_done() for call in self._pending)

    def wait(self, timeout: Any = None) -> bool:
        for call in self._pending:
            call.wait()
        return True


class Several(Finished):
    """The operations of a coalescing block."""

    def __init__(self, works: Sequence[Finished]) -> None:
        super().__init__([output for work in works for output in work.result()])
        self._works = works

    def is_completed(self) -> bool:
        return all(work.is_completed() for work in self._works)

    def wait(self, timeout: Any = None) -> bool:
        return all(work.wait() for work in self._works)
