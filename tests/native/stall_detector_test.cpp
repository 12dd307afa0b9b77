#include "solvers/stall_detector.hpp"

#include <gtest/gtest.h>

namespace swiftmargin {
namespace {

TEST(StallDetector, SmallDecreasesAccumulate) {
  StallDetector detector(0.1);
  EXPECT_TRUE(detector.record(100.0, 1.0));
  EXPECT_FALSE(detector.record(94.0, 2.0));
  EXPECT_FALSE(detector.record(200.0, 3.0));
  EXPECT_EQ(detector.get_best_time(), 1.0);

  EXPECT_TRUE(detector.record(89.0, 4.0));
  EXPECT_EQ(detector.get_best_value(), 89.0);
  EXPECT_EQ(detector.get_best_time(), 4.0);
}

TEST(StallDetector, NegativeValuesUseTheirMagnitude) {
  StallDetector detector(0.1);
  EXPECT_TRUE(detector.record(-100.0, 1.0));
  EXPECT_FALSE(detector.record(-105.0, 2.0));
  EXPECT_TRUE(detector.record(-111.0, 3.0));
}

TEST(StallDetector, NonFiniteOrRepeatedValuesAreNotProgress) {
  StallDetector detector(0.1);
  EXPECT_FALSE(detector.record(std::numeric_limits<double>::infinity(), 1.0));
  EXPECT_FALSE(detector.record(std::nan(""), 2.0));
  EXPECT_TRUE(detector.record(0.0, 3.0));
  EXPECT_FALSE(detector.record(0.0, 4.0));
  EXPECT_EQ(detector.get_best_time(), 3.0);
}

}  // namespace
}  // namespace swiftmargin
