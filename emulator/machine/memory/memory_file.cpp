#include "emulator/machine/memory/memory_file.hpp"

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <heddle_emulator/inspection.hpp>
#include <map>
#include <mutex>

#include "emulator/execution.hpp"
#include "emulator/machine/memory/file_exchange.hpp"
#include "emulator/machine/words.hpp"

namespace heddle::emulator::machine {
namespace {

/// Room for records and binding tables, which count as no device memory.
constexpr uint64_t kBookkeepingBytes = uint64_t{32} << 30;

struct KnownFiles {
  std::mutex mutex;
  std::map<uint64_t, MemoryFile> by_id;
};

KnownFiles& known_files() {
  static auto* const files = new KnownFiles;
  return *files;
}

[[noreturn]] void system_failure(const char* call) {
  fatal(words(call, " failed for the emulated device memory: ", std::strerror(errno),
              ". Raise `ulimit -v`, `-f` and `-n`, or lower HEDDLE_EMULATE_MEMORY."));
}

MemoryFile map_file(uint64_t id, int descriptor) {
  struct stat status{};
  if (fstat(descriptor, &status) != 0) system_failure("fstat");
  const auto bytes = static_cast<uint64_t>(status.st_size);
  void* base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, descriptor, 0);
  if (base == MAP_FAILED) system_failure("mmap");
  madvise(base, bytes, MADV_DONTDUMP);
  return {id, descriptor, static_cast<char*>(base), bytes};
}

/// Whether they now read as zero. qemu-user reports success and drops nothing, so one byte is tried.
bool drop_pages(char* address, uint64_t bytes) {
  volatile char& tried = *address;
  tried = 1;
  return madvise(address, bytes, MADV_REMOVE) == 0 && tried == 0;
}

MemoryFile& create_own_file() {
  const int descriptor = memfd_create("heddle-emulator-memory", MFD_CLOEXEC);
  if (descriptor < 0) system_failure("memfd_create");
  const uint64_t bytes = 2 * model().memory_bytes + kBookkeepingBytes;
  if (ftruncate(descriptor, static_cast<off_t>(bytes)) != 0) system_failure("ftruncate");
  const MemoryFile file = map_file(unique_number(), descriptor);

  pthread_mutexattr_t shared;
  pthread_mutexattr_init(&shared);
  pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&shared, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&file.header().mutex, &shared);
  pthread_mutexattr_destroy(&shared);

  const std::scoped_lock lock(known_files().mutex);
  return known_files().by_id[file.id] = file;
}

int slots_of(const KnownFiles& files) {
  int taken = 0;
  for (const auto& [id, file] : files.by_id) taken += file.header().multicast_slots;
  return taken;
}

}  // namespace

void MemoryFile::lock() const {
  if (pthread_mutex_lock(&header().mutex) == EOWNERDEAD) pthread_mutex_consistent(&header().mutex);
}

void MemoryFile::unlock() const { pthread_mutex_unlock(&header().mutex); }

MemoryFile& own_file() {
  static MemoryFile& file = create_own_file();
  return file;
}

MemoryFile* file_with_id(uint64_t id) {
  KnownFiles& files = known_files();
  const std::scoped_lock lock(files.mutex);
  if (const auto found = files.by_id.find(id); found != files.by_id.end()) return &found->second;
  const int descriptor = fetch_file(id);
  return descriptor < 0 ? nullptr : &(files.by_id[id] = map_file(id, descriptor));
}

void offer_own_file() {
  static std::once_flag once;
  std::call_once(once, [] { serve_file(own_file().id, own_file().descriptor); });
}

bool take_multicast_slot(const MemoryFile& home) {
  KnownFiles& files = known_files();
  const std::scoped_lock lock(files.mutex);
  // The processes of a job have all met, so the file with the lowest id gives them a common lock.
  const std::scoped_lock pool(files.by_id.begin()->second);
  if (slots_of(files) >= model().multicast_slots) return false;
  ++home.header().multicast_slots;
  return true;
}

void zero(char* address, uint64_t bytes) {
  const uint64_t head = -reinterpret_cast<uintptr_t>(address) % kFileAlignment;
  const uint64_t whole = bytes > head ? (bytes - head) / kFileAlignment * kFileAlignment : 0;
  if (whole == 0 || !drop_pages(address + head, whole)) {
    std::memset(address, 0, bytes);
    return;
  }
  std::memset(address, 0, head);
  std::memset(address + head + whole, 0, bytes - head - whole);
}

uint64_t unique_number() {
  uint64_t number = 0;
  while (number == 0) {
    if (getrandom(&number, sizeof number, 0) < 0 && errno != EINTR) system_failure("getrandom");
  }
  return number;
}

}  // namespace heddle::emulator::machine

int heddle::emulator::multicast_slots_in_use() {
  const std::scoped_lock lock(machine::known_files().mutex);
  return machine::slots_of(machine::known_files());
}
