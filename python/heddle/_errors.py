"""The exceptions. The native module raises them too, by these names."""


class Error(RuntimeError):
    """A call has failed. The message names the cause, and mostly the remedy."""


class InvalidArgument(Error, ValueError):
    """Nothing was enqueued, and the job can go on."""


class OutOfMemory(Error, MemoryError):
    """A collective call raises it on all of its PEs."""


class Unsupported(Error, NotImplementedError):
    """Heddle, or this machine, cannot do what was asked."""
