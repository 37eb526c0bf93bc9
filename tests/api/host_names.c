// Every host name of names.txt, taken by address from C and, compiled again, from C++11: it must be declared
// and the library must define it. Also the layouts that programs rely on.
#include <host/nvshmem_api.h>
#include <host/nvshmemx_api.h>
#include <nvshmemx.h>

typedef void (*Function)(void);  // NOLINT(modernize-use-using): C

#define HOST(name) (Function) name,
#define BOTH(name) HOST(name)
#define DEVICE(name)
#ifdef __cplusplus
#define ONLY_IN_CXX(entry) entry
#else
#define ONLY_IN_CXX(entry)
#endif
static const volatile Function kFunctions[] = {
#include "names.inc"
};

static_assert(sizeof(nvshmemx_uniqueid_t) == 128, "an id travels as 128 raw bytes");
static_assert(sizeof(nvshmemx_init_attr_t) == 144, "as in NVSHMEM");
static_assert(sizeof(nvshmem_team_config_t) == 64, "as in NVSHMEM");
#if NVSHMEM_VENDOR_VERSION != 30901
#error "programs choose their calls by this number"
#endif

int main(void) {
  const size_t count = sizeof kFunctions / sizeof kFunctions[0];
  for (size_t i = 0; i < count; ++i) {
    if (kFunctions[i] == NULL) return EXIT_FAILURE;
  }
  printf("%zu host names link\n", count);

  const nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
  const nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  nvshmemx_init_attr_t attr = NVSHMEMX_INIT_ATTR_INITIALIZER;
  const int stored = nvshmemx_set_attr_uniqueid_args(2, 3, &id, &attr) == 0 && attr.args.uid_args.id == &id &&
                     attr.args.uid_args.myrank == 2 && attr.args.uid_args.nranks == 3;
  const int idle = nvshmemx_init_status() == NVSHMEM_STATUS_NOT_INITIALIZED;
  return stored && idle && config.num_contexts == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
