# The counterparts of the macros of tools/build/kernel.bzl, whose flags LodenContents.cmake holds.
#
#   loden_kernel_plugin(<name> SOURCES <file>...
#                       [DEPS <target>...] [KERNEL_DEPS <target>...] [CUDA_DEPS <target>...]
#                       [COPTS <flag>...] [NVCC_OPTS <flag>...])
#   loden_kernel_library(<name> ...)
#
# The first builds lib<name>.so, and the second an object library to link in. Where the project has
# enabled the language CUDA, each also builds the same sources with nvcc, as <name>_cuda.

function(loden_kernel_plugin name)
  _loden_kernels(${name} MODULE ${ARGN})
endfunction()

function(loden_kernel_library name)
  _loden_kernels(${name} OBJECT ${ARGN})
endfunction()

function(_loden_kernels name type)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;DEPS;KERNEL_DEPS;CUDA_DEPS;COPTS;NVCC_OPTS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
    message(FATAL_ERROR "The kernels '${name}' need their files listed after SOURCES")
  endif()

  _loden_kernel_target(${name} ${type} "${arg_SOURCES}" "${arg_DEPS};${arg_KERNEL_DEPS}")
  target_compile_options(${name} PRIVATE ${Loden_KERNEL_COPTS} ${arg_COPTS})

  if(NOT CMAKE_CUDA_COMPILER_LOADED)
    return()
  endif()
  if(NOT CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA" OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13.5)
    message(WARNING "${name}_cuda is not built: it needs nvcc 13.5, not "
                    "${CMAKE_CUDA_COMPILER_ID} ${CMAKE_CUDA_COMPILER_VERSION}")
    return()
  endif()
  _loden_cuda_sources(sources ${name} ${arg_SOURCES})
  list(TRANSFORM arg_KERNEL_DEPS APPEND _cuda)
  # The runtime must be the one that the back end has loaded. NVIDIA's wheels lack libcudart.so.
  find_library(Loden_CUDA_RUNTIME NAMES cudart libcudart.so.13 NAMES_PER_DIR REQUIRED
               HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} "${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT}/lib")
  _loden_kernel_target(${name}_cuda ${type} "${sources}"
                       "${arg_DEPS};${arg_CUDA_DEPS};${arg_KERNEL_DEPS};${Loden_CUDA_RUNTIME}")
  set_target_properties(${name}_cuda PROPERTIES CUDA_RUNTIME_LIBRARY None LINKER_LANGUAGE CXX)
  target_compile_features(${name}_cuda PRIVATE cuda_std_23)

  list(TRANSFORM arg_COPTS REPLACE "," "\\\\,")  # nvcc splits values at commas.
  list(TRANSFORM arg_COPTS PREPEND "-Xcompiler=" REGEX "^-[^DU]")
  list(TRANSFORM arg_COPTS REPLACE "^-Xcompiler=-Werror$" "-Werror=all-warnings")
  target_compile_options(${name}_cuda PRIVATE ${Loden_NVCC_OPTS} ${arg_COPTS} ${arg_NVCC_OPTS})
endfunction()

function(_loden_kernel_target name type sources deps)
  add_library(${name} ${type} ${sources})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${name} PUBLIC Loden::loden ${deps})
  target_link_options(${name} PRIVATE ${Loden_PLUGIN_LINKOPTS})
endfunction()

# CMake gives a file one language, so nvcc gets a .cu file that includes it.
function(_loden_cuda_sources result name)
  set(sources)
  foreach(source IN LISTS ARGN)
    if(source MATCHES "\\.(cc|cpp|cxx)$")
      cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE included)
      string(REGEX REPLACE "[/:]" "_" source "${source}")
      set(source "${CMAKE_CURRENT_BINARY_DIR}/${name}_cuda_sources/${source}.cu")
      file(CONFIGURE OUTPUT "${source}" CONTENT "#include \"@included@\"\n" @ONLY)
    endif()
    list(APPEND sources "${source}")
  endforeach()
  set(${result} "${sources}" PARENT_SCOPE)
endfunction()
