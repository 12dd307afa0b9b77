#pragma once

#include <tuple>

#include "losses/epsilon_insensitive.hpp"
#include "losses/hinge.hpp"
#include "losses/huber.hpp"
#include "losses/logistic.hpp"
#include "losses/poisson.hpp"
#include "losses/quantile.hpp"
#include "losses/squared.hpp"
#include "losses/squared_epsilon_insensitive.hpp"
#include "losses/squared_hinge.hpp"

namespace swiftmargin {

/// Every scalar loss. The solvers, the bindings and the estimators take their choices from it.
using LossRegistry = std::tuple<SquaredHinge,               //
                                Hinge,                      //
                                Logistic,                   //
                                Squared,                    //
                                SquaredEpsilonInsensitive,  //
                                EpsilonInsensitive,         //
                                Huber,                      //
                                Quantile,                   //
                                Poisson>;

/// Returns `action(function)`, where `function` is the ScalarLoss that `loss` identifies. The
/// branches are predictable, so it is cheap enough to call for each row.
template <std::size_t kIndex = 0, class Action>
[[gnu::always_inline, gnu::flatten]] inline decltype(auto) visit_loss(const Loss& loss,
                                                                      const Action& action) {
  if constexpr (kIndex + 1 < std::tuple_size_v<LossRegistry>) {
    if (loss.index != kIndex) return visit_loss<kIndex + 1>(loss, action);
  }
  using Function = std::tuple_element_t<kIndex, LossRegistry>;
  static_assert(ScalarLoss<Function>);
  if constexpr (Function::kInfo.parameter_name.empty()) {
    return action(Function{});
  } else {
    return action(Function{loss.parameter});
  }
}

}  // namespace swiftmargin
