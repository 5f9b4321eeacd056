# find_package(Loden) defines a target Loden::<name> for each library of LodenContents.cmake, and
# the functions of LodenKernels.cmake.

if(CMAKE_VERSION VERSION_LESS 4.4)
  set(Loden_NOT_FOUND_MESSAGE "Loden needs CMake 4.4, not ${CMAKE_VERSION}")
  set(Loden_FOUND FALSE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  set(Loden_NOT_FOUND_MESSAGE "Loden needs GCC 16 as the C++ compiler, not "
                              "'${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}'")
  string(JOIN "" Loden_NOT_FOUND_MESSAGE ${Loden_NOT_FOUND_MESSAGE})
  set(Loden_FOUND FALSE)
  return()
endif()
cmake_policy(VERSION 4.4)

# A library registers its operators when it is loaded, so the linker must keep it even if the
# program only calls them by name.
set(CMAKE_LINK_LIBRARY_USING_loden_keep
    "LINKER:--push-state,--no-as-needed" "<LINK_ITEM>" "LINKER:--pop-state" CACHE INTERNAL "")
set(CMAKE_LINK_LIBRARY_USING_loden_keep_SUPPORTED TRUE CACHE INTERNAL "")

# Paths are relative to the archive's root, unless they are the host's.
function(_loden_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;INCLUDES;DEFINES")
  if(TARGET Loden::${name})
    return()
  endif()
  file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../.." root)
  add_library(Loden::${name} INTERFACE IMPORTED)
  target_compile_features(Loden::${name} INTERFACE cxx_std_23)
  target_compile_definitions(Loden::${name} INTERFACE ${arg_DEFINES})
  foreach(folder IN LISTS arg_INCLUDES)
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${root}")
    target_include_directories(Loden::${name} INTERFACE "${folder}")
  endforeach()

  foreach(file IN LISTS arg_FILES)
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${root}")
    cmake_path(GET file FILENAME file_name)
    if(file_name MATCHES "\\.a$")
      target_link_libraries(Loden::${name} INTERFACE "${file}")
      continue()
    endif()
    if(NOT TARGET Loden::${file_name})
      add_library(Loden::${file_name} SHARED IMPORTED)
      set_target_properties(Loden::${file_name} PROPERTIES IMPORTED_LOCATION "${file}"
                                                           IMPORTED_SONAME "${file_name}")
    endif()
    target_link_libraries(Loden::${name} INTERFACE "$<LINK_LIBRARY:loden_keep,Loden::${file_name}>")
  endforeach()
endfunction()

include("${CMAKE_CURRENT_LIST_DIR}/LodenContents.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/LodenKernels.cmake")
