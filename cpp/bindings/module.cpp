#include <string>

#include "bindings/conversion.hpp"

namespace swiftmargin::bindings {
namespace {

std::vector<const Submodule*>& get_registry() {
  static std::vector<const Submodule*> registry;
  return registry;
}

/// Adds the submodule `name` to `submodules`, after those whose types it uses.
void create_submodule(const std::string& name, py::dict& submodules) {
  if (submodules.contains(name)) return;
  // The module name omits the instruction set, so that pickles and stubs do not depend on it.
  auto submodule =
      py::reinterpret_steal<py::module_>(PyModule_New(("swiftmargin._core." + name).c_str()));
  if (!submodule) throw py::error_already_set();
  submodules[name.c_str()] = submodule;
  for (const Submodule* declaration : get_registry()) {
    if (declaration->name != name) continue;
    create_submodule(declaration->dependency, submodules);
    declaration->bind(submodule);
  }
}

}  // namespace

Submodule::Submodule(const char* name, void (*bind)(py::module_&), const char* dependency) noexcept
    : name(name), bind(bind), dependency(dependency) {
  get_registry().push_back(this);
}

// Objects that threads share are immutable, and the only mutable globals are atomics.
PYBIND11_MODULE(native, module, py::mod_gil_not_used()) {
  py::dict submodules;
  for (const Submodule* declaration : get_registry()) {
    create_submodule(declaration->name, submodules);
  }
  module.attr("submodules") = submodules;
}

}  // namespace swiftmargin::bindings
