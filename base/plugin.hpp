// Plug-ins keep MPI, PMIx and UCX out of the core library.
#pragma once

#include <string_view>

namespace heddle {

/// The address of `symbol` in heddle/heddle_`name`.so beside this library. The plug-in stays loaded.
/// Throws Error, naming `package` as what to install.
[[nodiscard]] void* load_plugin(std::string_view name, const char* symbol, std::string_view package);

}  // namespace heddle
