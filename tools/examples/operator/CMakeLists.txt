cmake_minimum_required(VERSION 4.4)
project(acme CXX)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()

find_package(Loden REQUIRED)
loden_kernel_plugin(acme SOURCES rms_norm.cc rms_norm_grad.cc swish.cc COPTS -Wall -Werror)

add_executable(acme_test acme_test.cc)
target_link_libraries(acme_test PRIVATE Loden::kit)
target_compile_definitions(acme_test PRIVATE ACME_PLUGIN="$<TARGET_FILE:acme>")
add_dependencies(acme_test acme)

enable_testing()
add_test(NAME acme_test COMMAND acme_test)
