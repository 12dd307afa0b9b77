cmake_minimum_required(VERSION 3.22)
project(swiftmargin LANGUAGES CXX)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(all_levels baseline avx2 avx512)
else()
  set(all_levels baseline)
endif()
set(SWIFTMARGIN_LEVELS "${all_levels}" CACHE STRING "Instruction sets to build, a module for each")
set(SWIFTMARGIN_SANITIZE "" CACHE STRING "Value for -fsanitize, such as address,undefined")
option(SWIFTMARGIN_PYTHON "Build the Python modules" ON)
option(SWIFTMARGIN_UNITY "Compile each directory as one file, which speeds up a full build" ON)
option(SWIFTMARGIN_TESTS "Build the unit tests in tests/native" OFF)
option(SWIFTMARGIN_BENCHMARKS "Build the programs in bench/native" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra -fno-math-errno -fno-trapping-math)
if(SWIFTMARGIN_SANITIZE)
  add_compile_options(-fsanitize=${SWIFTMARGIN_SANITIZE} -fno-sanitize-recover=all)
  # Instrumenting a flattened loop takes minutes, so replace that attribute with a harmless one.
  add_compile_definitions(flatten=hot)
  add_link_options(-fsanitize=${SWIFTMARGIN_SANITIZE})
endif()

if(SWIFTMARGIN_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  # Eigen's headers come from a Python package if one is installed: version 5, or else 3.4.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c [[
from importlib.metadata import distributions
for name, directory in ("eigency", "eigency/eigen"), ("cmeel-eigen", "cmeel.prefix/include"):
    for distribution in distributions(name=name):
        print(distribution.locate_file(directory), end=";")]]
    OUTPUT_VARIABLE eigen_hints)
endif()
find_path(SWIFTMARGIN_EIGEN_DIR Eigen/Core HINTS ${eigen_hints} PATH_SUFFIXES eigen3 REQUIRED
  DOC "Include directory of Eigen 3.4 or 5")
message(STATUS "Using Eigen in ${SWIFTMARGIN_EIGEN_DIR}")
find_package(OpenMP REQUIRED COMPONENTS CXX)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "/cpp/bindings/")
# Most of the compile time goes to Eigen's templates, which the files of a directory share.
# Multiclass solvers form groups of their own, since they reuse the scalar solvers' private names.
foreach(source IN LISTS core_sources)
  cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}/cpp" OUTPUT_VARIABLE name)
  string(REGEX MATCH ".*/(multiclass_)?" prefix "${name}")
  string(MAKE_C_IDENTIFIER "${prefix}" group)
  set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
endforeach()
set(flags_baseline "")
set(flags_avx2 -march=x86-64-v3)
set(flags_avx512 -march=x86-64-v4)
foreach(level IN LISTS SWIFTMARGIN_LEVELS)
  add_library(core_${level} STATIC ${core_sources})
  set_target_properties(core_${level} PROPERTIES
    UNITY_BUILD ${SWIFTMARGIN_UNITY} UNITY_BUILD_MODE GROUP)
  target_include_directories(core_${level} PUBLIC cpp)
  target_include_directories(core_${level} SYSTEM PUBLIC "${SWIFTMARGIN_EIGEN_DIR}")
  target_compile_definitions(core_${level} PUBLIC EIGEN_DONT_PARALLELIZE)
  # gcc 12 reports its own AVX-512 headers as reading uninitialized registers.
  target_compile_options(core_${level} PUBLIC ${flags_${level}}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>)
  target_link_libraries(core_${level} PUBLIC OpenMP::OpenMP_CXX)
  target_precompile_headers(core_${level} PRIVATE <Eigen/Core> <functional> <memory> <variant>)
endforeach()

if(SWIFTMARGIN_PYTHON)
  # The bindings use neither Eigen nor -march, so they compile once for all instruction sets.
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  list(FILTER binding_sources EXCLUDE REGEX "/cpu.cpp$")
  add_library(bindings OBJECT ${binding_sources})
  target_include_directories(bindings PRIVATE cpp)
  target_compile_options(bindings PRIVATE -O1)
  # A unity build instantiates pybind11's templates only once.
  set_target_properties(bindings PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(bindings PRIVATE pybind11::module)

  # Instruction sets cannot share a module: the linker would merge their inline functions.
  foreach(level IN LISTS SWIFTMARGIN_LEVELS)
    Python_add_library(native_${level} MODULE WITH_SOABI $<TARGET_OBJECTS:bindings>)
    target_link_libraries(native_${level} PRIVATE core_${level})
    set_target_properties(native_${level} PROPERTIES
      OUTPUT_NAME native LIBRARY_OUTPUT_DIRECTORY ${level})
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
      target_link_options(native_${level} PRIVATE
        "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cpp/bindings/exports.map")
    endif()
    install(TARGETS native_${level} DESTINATION swiftmargin/_core/${level})
  endforeach()

  Python_add_library(cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
  install(TARGETS cpu DESTINATION swiftmargin/_core)
endif()

if(SWIFTMARGIN_TESTS)
  add_subdirectory(tests/native)
endif()
if(SWIFTMARGIN_BENCHMARKS)
  add_subdirectory(bench/native)
endif()
