// The parts of heddle._native. python/heddle/_native.pyi lists what they define.
#pragma once

#include <nanobind/nanobind.h>

namespace heddle::python {

void bind_job(nanobind::module_& module);
void bind_calls(nanobind::module_& module);

}  // namespace heddle::python
