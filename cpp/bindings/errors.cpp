// Translation of the core's exceptions.
#include "base/errors.hpp"

#include "bindings/conversion.hpp"
#include "parallel/cancellation.hpp"

namespace swiftmargin::bindings {
namespace {

void translate_exception(std::exception_ptr exception) {
  try {
    std::rethrow_exception(std::move(exception));
  } catch (const InvalidEntryError& error) {
    const py::object type = py::module_::import("swiftmargin._core.base").attr("InvalidEntryError");
    const py::object instance = type(error.what());
    instance.attr("row") = error.row;
    instance.attr("column") = error.column;
    instance.attr("value") = error.value;
    py::set_error(type, instance);
  } catch (const OutOfMemoryError& error) {
    py::set_error(PyExc_MemoryError, error.what());
  } catch (const std::bad_alloc&) {
    py::set_error(PyExc_MemoryError, "Out of memory: cannot allocate a temporary array.");
  }
}

const Submodule kErrorBindings("base", [](py::module_& module) {
  const py::exception<InvalidEntryError> invalid_entry(module, "InvalidEntryError",
                                                       PyExc_ValueError);
  // Class defaults declare the attributes to the stub generator.
  invalid_entry.attr("row") = 0;
  invalid_entry.attr("column") = 0;
  invalid_entry.attr("value") = 0.0;
  // Like KeyboardInterrupt, it must pass through `except Exception`.
  py::register_local_exception<Cancelled>(module, "Cancelled", PyExc_BaseException);
  py::register_local_exception_translator(&translate_exception);
});

}  // namespace
}  // namespace swiftmargin::bindings
