#include "losses/registry.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>

#include "losses/crammer_singer.hpp"
#include "losses/multinomial.hpp"

namespace swiftmargin {

std::span<const LossInfo> get_loss_registry() {
  static constexpr auto kRegistry = std::apply(
      []<class... Function>(const Function&...) {
        return std::array{Function::kInfo..., Multinomial::kInfo, CrammerSinger::kInfo};
      },
      LossRegistry{});
  return kRegistry;
}

const VectorLoss& get_vector_loss(const Loss& loss) {
  static const Multinomial multinomial;
  static const CrammerSinger crammer_singer;
  const std::array<const VectorLoss*, 2> losses{&multinomial, &crammer_singer};
  return *losses.at(loss.index - std::tuple_size_v<LossRegistry>);
}

Loss create_loss(std::string_view name, double parameter) {
  const auto registry = get_loss_registry();
  const auto match = std::ranges::find(registry, name, &LossInfo::name);
  if (match == registry.end()) {
    throw std::invalid_argument("Unknown loss '" + std::string(name) + "'.");
  }
  return {static_cast<int>(match - registry.begin()), parameter};
}

std::vector<double> compute_loss_values(const Loss& loss, std::span<const double> scores,
                                        std::span<const double> targets) {
  if (get_loss_info(loss).target_kind == TargetKind::kMulticlass || scores.size() != targets.size())
    throw std::invalid_argument("Expected a scalar loss and one target for each score.");
  std::vector<double> values(scores.size());
  visit_loss(loss, [&](const auto& function) {
    std::ranges::transform(scores, targets, values.begin(), [&](double score, double y) {
      return function.compute_value(Pack<1>(score), Pack<1>(y))[0];
    });
  });
  return values;
}

}  // namespace swiftmargin
