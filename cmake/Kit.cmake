# The kit: all that goes into a compiled library besides the user's graphs, for each architecture.
# It is built into libgraphjit.so, so compiling needs no tool, header or library on the machine.

# graphjit_add_kit(<target> <file>...)
#
# Links the kit into a target as `gj_kit_files`, with some more files.
function(graphjit_add_kit target)
  set(kit ${CMAKE_CURRENT_BINARY_DIR}/kit)
  set(files ${ARGN})
  foreach(architecture x86_64 aarch64)
    graphjit_kit_for(${architecture} ${kit}/${architecture} files)
  endforeach()

  set(table)
  set(contents)
  foreach(file IN LISTS files)
    cmake_path(IS_PREFIX kit ${file} is_built)
    if(is_built)
      cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${kit} OUTPUT_VARIABLE name)
    else()
      cmake_path(GET file FILENAME name)
    endif()
    string(MAKE_C_IDENTIFIER ${name} id)
    string(APPEND table "  .quad .L${id}_name, .L${id}, .L${id}_end - .L${id}\n")
    string(APPEND contents ".L${id}_name: .asciz \"${name}\"\n"
                           ".L${id}: .incbin \"${file}\"\n.L${id}_end:\n")
  endforeach()
  file(CONFIGURE OUTPUT ${kit}/kit.s CONTENT [[
.section .data.rel.ro, "aw"
.balign 8
.globl gj_kit_files
gj_kit_files:
@table@  .quad 0
.section .rodata
@contents@.section .note.GNU-stack, "", %progbits
]] @ONLY)
  add_custom_command(OUTPUT ${kit}/kit.o DEPENDS ${kit}/kit.s ${files}
                     COMMAND ${CMAKE_CXX_COMPILER} -c ${kit}/kit.s -o ${kit}/kit.o)
  target_sources(${target} PRIVATE ${kit}/kit.o)
endfunction()

# Appends to the list `result` the files of one architecture, if its C library is installed.
function(graphjit_kit_for architecture folder result)
  set(triple ${architecture}-linux-gnu)
  # None of this build's own flags: the code runs on any processor, and before that is checked.
  set(clang ${CMAKE_CXX_COMPILER} --target=${triple} -nostdlib -fuse-ld=lld)
  set(flags -std=c++20 -O2 -fPIC -fvisibility=hidden -nostdinc++ -fno-exceptions -fno-rtti
            -ffp-contract=off -ffunction-sections -fdata-sections -fno-stack-protector
            -I${PROJECT_SOURCE_DIR})
  if(architecture STREQUAL aarch64)
    list(APPEND flags -mno-outline-atomics)
  endif()
  if(architecture STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libc.so.6
                    OUTPUT_VARIABLE libc OUTPUT_STRIP_TRAILING_WHITESPACE)
    cmake_path(GET libc PARENT_PATH libraries)
  else()
    set(GRAPHJIT_LIBC_${architecture} /usr/${triple} CACHE PATH
        "The folder with `include` and `lib` of the C library for ${architecture}")
    set(root ${GRAPHJIT_LIBC_${architecture}})
    if(NOT EXISTS ${root}/include/stdio.h)
      message(STATUS "No libraries for ${architecture}, whose C library is not in ${root}")
      return()
    endif()
    set(libraries ${root}/lib)
    list(APPEND flags -nostdlibinc -idirafter ${root}/include)
  endif()

  set(runtime ${PROJECT_SOURCE_DIR}/runtime)
  file(GLOB sources CONFIGURE_DEPENDS ${runtime}/core/*.cpp ${runtime}/aot/*.cpp
       ${runtime}/embedded/*.cpp)
  file(GLOB headers CONFIGURE_DEPENDS ${runtime}/*.h ${runtime}/core/*.h ${runtime}/aot/*.h)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${folder}/runtime.o DEPENDS ${sources} ${headers}
                     COMMAND ${clang} ${flags} -r ${sources} -o ${folder}/runtime.o)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/StandIn.cmake)
  foreach(name libc.so.6 libm.so.6)
    add_custom_command(
      OUTPUT ${folder}/${name} DEPENDS ${script} ${libraries}/${name}
      COMMAND ${CMAKE_COMMAND} -Dnm=${LLVM_TOOLS_BINARY_DIR}/llvm-nm -Dlibrary=${libraries}/${name}
              -Doutput=${folder}/${name}.ld -P ${script}
      COMMAND ${clang} -shared -s -Wl,-soname,${name} ${folder}/${name}.ld -o ${folder}/${name})
  endforeach()
  set(${result} ${${result}} ${folder}/runtime.o ${folder}/libc.so.6 ${folder}/libm.so.6
      PARENT_SCOPE)
endfunction()
