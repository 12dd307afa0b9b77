find_package(GTest CONFIG REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
foreach(level IN LISTS SWIFTMARGIN_LEVELS)
  add_executable(unit_tests_${level} ${test_sources})
  target_link_libraries(unit_tests_${level} PRIVATE core_${level} GTest::gtest_main)
  # A unity build parses GoogleTest and Eigen only once.
  set_target_properties(unit_tests_${level} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()
