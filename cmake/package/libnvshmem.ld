/* A linker script: NVSHMEM's one combined library stands for Heddle's two. */
INPUT(libheddle_device.a libheddle.so)
