# Builds `search` against the unpacked archive of //:package.
cmake_minimum_required(VERSION 4.4)
project(search CXX)

find_package(Loden REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc data)

# The sources include one another as "loden/tools/examples/...".
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/include/loden/tools")
file(CREATE_LINK "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}/include/loden/tools/examples" SYMBOLIC)

add_executable(search corpus.cc search.cc text.cc)
target_include_directories(search PRIVATE "${PROJECT_BINARY_DIR}/include")
target_link_libraries(search PRIVATE Loden::kernels Loden::gflags ICU::uc ICU::data)
