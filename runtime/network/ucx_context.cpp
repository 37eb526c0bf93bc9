#include "runtime/network/ucx_context.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "base/error.hpp"
#include "runtime/network/ucx_memory.hpp"

namespace heddle::runtime::network {
namespace {

/// What a context may use.
struct Offer {
  bool shared_memory = false;
  std::vector<std::string> network_devices;
};

UcxContext open_with(const ucp_config_t* config, bool with_rma) {
  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES;
  parameters.features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP;
  if (with_rma) parameters.features |= UCP_FEATURE_RMA;
  ucp_context_h context = nullptr;
  check(ucp_init(&parameters, config, &context), "ucp_init");
  return {context, ucp_cleanup};
}

std::string printed(const UcxContext& context) {
  char* text = nullptr;
  size_t bytes = 0;
  FILE* stream = ::open_memstream(&text, &bytes);
  if (stream == nullptr) throw std::bad_alloc();
  ucp_context_print_info(context.get(), stream);
  (void)std::fclose(stream);
  const std::unique_ptr<char, decltype(&std::free)> owner(text, std::free);
  return {text, bytes};
}

/// UCX tells this only in print, where a resource's line ends in "transport/device".
Offer offer_of(const UcxContext& context) {
  Offer offer;
  std::istringstream lines(printed(context));
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" resource ") == std::string::npos) continue;
    const std::string pair = line.substr(line.rfind(' ') + 1);
    const std::string transport = pair.substr(0, pair.find('/'));
    const std::string device = pair.substr(pair.find('/') + 1);
    offer.shared_memory |= transport == "posix" || transport == "sysv";
    const bool is_network = transport == "tcp" || is_rdma_port(device);
    if (is_network && std::ranges::count(offer.network_devices, device) == 0)
      offer.network_devices.push_back(device);
  }
  return offer;
}

std::optional<ucs_memory_type_t> rma_type_of(const UcxContext& context,
                                             const std::vector<std::string>& devices, RmaMemory memory) {
  if (memory == RmaMemory::none) return std::nullopt;
  const ucs_memory_type_t type = memory == RmaMemory::gpu ? UCS_MEMORY_TYPE_CUDA : UCS_MEMORY_TYPE_HOST;
  ucp_context_attr_t attributes{};
  attributes.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES;
  check(ucp_context_query(context.get(), &attributes), "ucp_context_query");
  const bool knows_type = (attributes.memory_types & UCS_BIT(type)) != 0;
  return knows_type && adapters_can_register(devices, type) ? std::optional(type) : std::nullopt;
}

}  // namespace

void check(ucs_status_t status, const char* call) {
  if (status == UCS_OK) return;
  throw Error(Status::internal, std::string(call) + " failed: " + ucs_status_string(status) +
                                    ". Check UCX_TLS and UCX_NET_DEVICES against what ucx_info -d lists.");
}

// A first context shows what there is, since UCX warns of any setting for a device or transport that it
// lacks.
OpenedUcx open_ucx_context(const DeviceFilter& filter, RmaMemory memory) {
  ucp_config_t* read = nullptr;
  check(ucp_config_read(nullptr, nullptr, &read), "ucp_config_read");
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> config(read, ucp_config_release);
  UcxContext context = open_with(config.get(), false);
  const Offer offer = offer_of(context);
  const std::vector<std::string> kept = filter(offer.network_devices);
  const std::optional<ucs_memory_type_t> rma_type = rma_type_of(context, kept, memory);
  if (!offer.shared_memory && kept == offer.network_devices && !rma_type)
    return {std::move(context), std::nullopt};

  // Without this, endpoints that report failures take no shared memory.
  if (offer.shared_memory) check(ucp_config_modify(read, "MM_ERROR_HANDLING", "y"), "ucp_config_modify");
  if (kept != offer.network_devices) {
    std::string list;
    for (const std::string& device : kept) list += (list.empty() ? "" : ",") + device;
    check(ucp_config_modify(read, "NET_DEVICES", list.c_str()), "ucp_config_modify");
  }
  context.reset();
  return {open_with(config.get(), rma_type.has_value()), rma_type};
}

}  // namespace heddle::runtime::network
