#include "runtime/network/ucx_memory.hpp"

#include <uct/api/uct.h>

#include <algorithm>
#include <set>
#include <span>

namespace heddle::runtime::network {
namespace {

bool registers(const uct_md_attr_t& domain, ucs_memory_type_t type) {
#if UCT_API >= UCT_VERSION(1, 14)
  if (type == UCS_MEMORY_TYPE_CUDA && (domain.cap.flags & UCT_MD_FLAG_REG_DMABUF) != 0) return true;
#endif
  return (domain.cap.reg_mem_types & UCS_BIT(type)) != 0;
}

/// Adds the devices of one memory domain, if it opens and registers such memory.
void add_devices(uct_component_h component, const char* name, ucs_memory_type_t type,
                 std::set<std::string>& devices) {
  uct_md_config_t* config = nullptr;
  check(uct_md_config_read(component, nullptr, nullptr, &config), "uct_md_config_read");
  uct_md_h opened = nullptr;
  const ucs_status_t status = uct_md_open(component, name, config, &opened);
  uct_config_release(config);
  if (status != UCS_OK) return;
  const std::unique_ptr<uct_md, decltype(&uct_md_close)> domain(opened, uct_md_close);
  uct_md_attr_t attributes{};
  check(uct_md_query(opened, &attributes), "uct_md_query");
  if (!registers(attributes, type)) return;
  uct_tl_resource_desc_t* resources = nullptr;
  unsigned count = 0;
  check(uct_md_query_tl_resources(opened, &resources, &count), "uct_md_query_tl_resources");
  for (const uct_tl_resource_desc_t& resource : std::span(resources, count))
    devices.emplace(resource.dev_name);
  uct_release_tl_resource_list(resources);
}

}  // namespace

bool adapters_can_register(const std::vector<std::string>& devices, ucs_memory_type_t type) {
  std::vector<std::string> adapters = devices;
  if (std::ranges::any_of(adapters, is_rdma_port)) std::erase_if(adapters, std::not_fn(is_rdma_port));

  uct_component_h* listed = nullptr;
  unsigned count = 0;
  check(uct_query_components(&listed, &count), "uct_query_components");
  const std::unique_ptr<uct_component_h, decltype(&uct_release_component_list)> list(
      listed, uct_release_component_list);
  std::set<std::string> able;
  for (uct_component_h component : std::span(listed, count)) {
    uct_component_attr_t attributes{};
    attributes.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT;
    check(uct_component_query(component, &attributes), "uct_component_query");
    std::vector<uct_md_resource_desc_t> domains(attributes.md_resource_count);
    attributes.field_mask = UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES;
    attributes.md_resources = domains.data();
    check(uct_component_query(component, &attributes), "uct_component_query");
    for (const uct_md_resource_desc_t& domain : domains) {
      // An adapter's domain has the name of its ports, up to the colon.
      const std::string name = domain.md_name;
      const auto serves = [&](const std::string& device) {
        return is_rdma_port(device) ? device.starts_with(name + ':') : name == "tcp";
      };
      if (std::ranges::any_of(adapters, serves)) add_devices(component, name.c_str(), type, able);
    }
  }
  return !adapters.empty() &&
         std::ranges::all_of(adapters, [&](const std::string& device) { return able.contains(device); });
}

UcxRegistration::UcxRegistration(ucp_context_h context, char* start, size_t bytes, ucs_memory_type_t type) {
  ucp_mem_map_params_t parameters{};
  parameters.field_mask =
      UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
  parameters.address = start;
  parameters.length = bytes;
  parameters.memory_type = type;
  ucp_mem_h mapped = nullptr;
  check(ucp_mem_map(context, &parameters, &mapped), "ucp_mem_map");
  handle_.reset(mapped, [context](ucp_mem_h handle) { ucp_mem_unmap(context, handle); });

  void* packed = nullptr;
  size_t length = 0;
  check(ucp_rkey_pack(context, mapped, &packed, &length), "ucp_rkey_pack");
  const std::unique_ptr<void, decltype(&ucp_rkey_buffer_release)> owner(packed, ucp_rkey_buffer_release);
  key_.assign(static_cast<const char*>(packed), length);
}

}  // namespace heddle::runtime::network
