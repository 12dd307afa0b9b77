#pragma once

#include "bindings/conversion.hpp"
#include "problem/problem.hpp"

namespace swiftmargin::bindings {

/// Python's `Targets`: a view, and references that keep its arrays alive.
struct OwningTargets {
  Targets view;
  py::object arrays;
};

}  // namespace swiftmargin::bindings
