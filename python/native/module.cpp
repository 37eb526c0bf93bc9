// heddle._native: the package's way into the library.
#include <heddle/nvshmem/constants.h>

#include <heddle/host.hpp>

#include "python/native/array.hpp"
#include "python/native/bind.hpp"
#include "python/native/gate.hpp"

namespace heddle::python {
namespace {

/// In heddle/_errors.py.
const char* exception_class_for(int status) {
  switch (status) {
    case NVSHMEMX_ERROR_INVALID_VALUE:
      return "InvalidArgument";
    case NVSHMEMX_ERROR_OUT_OF_MEMORY:
      return "OutOfMemory";
    case NVSHMEMX_ERROR_NOT_SUPPORTED:
      return "Unsupported";
    default:
      return "Error";
  }
}

void raise_in_python(const std::exception_ptr& exception, void* /*unused*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const host::Exception& error) {
    const nb::object type = nb::module_::import_("heddle._errors").attr(exception_class_for(error.status()));
    // Unlike PyErr_SetString, this takes a message that quotes a setting which is not UTF-8.
    PyErr_Format(type.ptr(), "%s", error.what());
  }
}

}  // namespace
}  // namespace heddle::python

NB_MODULE(_native, module) {
  namespace python = heddle::python;
  // The arrays of a call that nobody waited for are kept on purpose.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::raise_in_python);
  module.attr("VERSION") = HEDDLE_VERSION;
  module.attr("EMULATED") = python::kHeapIsHostMemory;
  python::bind_arrays(module);
  python::bind_job(module);
  python::bind_calls(module);
}
