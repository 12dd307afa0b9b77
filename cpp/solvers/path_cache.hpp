#pragma once

#include <memory>

namespace swiftmargin {

namespace proximal_newton {
struct Workspace;
}

/// What the fits of a path, which differ only in C, pass on to one another. One fit at a time may
/// use it. A single problem with an L1 term keeps its working set here.
struct PathCache {
  std::shared_ptr<proximal_newton::Workspace> workspace;
};

}  // namespace swiftmargin
