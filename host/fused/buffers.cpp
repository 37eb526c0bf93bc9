#include "host/fused/buffers.hpp"

#include <fmt/core.h>

#include <heddle/abi/helpers.hpp>
#include <heddle/abi/overlap.hpp>

#include "host/kernels/reach.hpp"
#include "host/streams/launch.hpp"

namespace heddle::host {

void check_arrays(const runtime::Session& session, std::initializer_list<Array> arrays) {
  using detail::number_of;
  const auto is_used = [](const Array& array) { return array.address != nullptr && array.bytes != 0; };
  for (const Array& array : arrays) {
    if (!is_used(array)) continue;
    check_reachable(session, array.name, array.address);
    if (session.in_heap(array.address, 1)) session.check_heap_range(array.name, array.address, array.bytes);
    if (number_of(array.address) % array.alignment != 0)
      refuse(fmt::format("{} ({}) is not aligned to {} bytes. Check its offset.", array.name, array.address,
                         array.alignment));
    for (const Array* other = arrays.begin(); other != &array; ++other) {
      if (is_used(*other) && (array.is_written || other->is_written) &&
          abi::overlap(number_of(array.address), array.bytes, number_of(other->address), other->bytes))
        refuse(fmt::format("{} and {} overlap. Use separate buffers.", other->name, array.name));
    }
  }
}

}  // namespace heddle::host
