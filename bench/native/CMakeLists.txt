find_package(benchmark CONFIG REQUIRED)

foreach(level IN LISTS SWIFTMARGIN_LEVELS)
  add_executable(kernels_${level} harness.cpp passes.cpp updates.cpp)
  target_link_libraries(kernels_${level} PRIVATE core_${level} benchmark::benchmark)
endforeach()
