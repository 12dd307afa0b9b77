#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <utility>
#include <vector>

#include "matrix/matrix.hpp"
#include "parallel/executor.hpp"

namespace swiftmargin::bindings {

namespace py = pybind11;
using namespace py::literals;

/// A static instance registers `bind`, which adds its definitions to `_core.<name>`. Several files
/// may add to one submodule if they do not use one another's types. The submodule `dependency` is
/// bound first, and through it `base`.
struct Submodule {
  Submodule(const char* name, void (*bind)(py::module_&), const char* dependency = "base") noexcept;

  const char* name;
  void (*bind)(py::module_&);
  const char* dependency;
};

/// NumPy's NPY_ARRAY_ALIGNED. An array that was unpickled from a shared buffer may lack it.
inline constexpr int kAlignedFlag = 0x0100;

/// An argument that is read in place if it has this type, order and alignment, or else converted.
template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast | kAlignedFlag>;

template <class T>
[[nodiscard]] std::span<const T> as_span(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

/// An array that the core writes. With `noconvert`, it cannot silently be a temporary copy.
using MutableArray = py::array_t<double, py::array::c_style>;

[[nodiscard]] inline std::span<double> as_mutable_span(MutableArray& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

/// Transfers ownership of a contiguous container's memory to a NumPy array, without a copy.
template <class Container, class T = typename Container::value_type>
[[nodiscard]] py::array_t<T> move_to_numpy(Container values) {
  auto* owned = new Container(std::move(values));
  const py::capsule owner(owned, [](void* pointer) { delete static_cast<Container*>(pointer); });
  return py::array_t<T>(std::ssize(*owned), owned->data(), owner);
}

/// An executor that Ctrl-C cancels or, inside a task of `run_tasks`, the failure of another task.
[[nodiscard]] Executor create_executor(int n_threads);

/// Returns `action(executor)`, called without the GIL.
template <class Action>
decltype(auto) call_without_gil(int n_threads, const Action& action) {
  const Executor executor = create_executor(n_threads);
  const py::gil_scoped_release released;
  return action(executor);
}

/// Python's `Matrix`: a view, and references that keep its arrays alive.
struct OwningMatrix {
  Matrix view;
  py::object arrays;
};

}  // namespace swiftmargin::bindings
