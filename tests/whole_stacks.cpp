// Linked into sanitized tests that use MPI. MPI unloads the modules that hold its leaks, so only a whole
// stack reaches a library that leaks.txt can name.
extern "C" const char* __asan_default_options() { return "fast_unwind_on_malloc=0"; }
