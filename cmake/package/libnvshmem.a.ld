/* A linker script: NVSHMEM's one static library stands for Heddle's two. See cmake/Signpost.cmake. */
INPUT(libheddle_device.a libheddle_signpost.so)
