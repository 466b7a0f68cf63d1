# What `cmake --install` and CPack lay down. It may be moved afterwards, and needs no LLVM.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package ${PROJECT_BINARY_DIR}/package)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/graphjit)
get_directory_property(tools DIRECTORY ${PROJECT_SOURCE_DIR}/tools BUILDSYSTEM_TARGETS)
set(libraries graphjit graphjit-runtime)

# The C interface of the runtime library only ever grows. C++ keeps its source interface, but any
# minor release may change the binary one.
set_target_properties(graphjit-runtime PROPERTIES EXPORT_NAME runtime SOVERSION 1)
set_target_properties(graphjit PROPERTIES
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${tools} PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_target_properties(${libraries} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/graphjit")

install(TARGETS ${libraries} ${tools} EXPORT graphjit
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET graphjit-mpi)
  install(TARGETS graphjit-mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/compiler/include/graphjit TYPE INCLUDE)
file(GLOB c_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/*.h)
install(FILES ${c_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/graphjit)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

# Only the tarball has these. The .deb depends on their packages instead.
graphjit_install_dependencies(${CMAKE_INSTALL_LIBDIR}/graphjit dependencies)

install(EXPORT graphjit NAMESPACE graphjit:: FILE graphjitConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${package}/graphjitConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${package}/graphjitConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(descriptions "${PROJECT_DESCRIPTION}" "Pipelines, queues and GPUs for graphjit's libraries")
foreach(library description IN ZIP_LISTS libraries descriptions)
  file(CONFIGURE OUTPUT ${package}/${library}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@lib_to_include@

Name: @library@
Description: @description@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -Wl,-rpath,${libdir} -l@library@
]])
  install(FILES ${package}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

file(CONFIGURE OUTPUT ${package}/ByGenerator.cmake @ONLY CONTENT [[
if(CPACK_GENERATOR STREQUAL TGZ)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS "@PROJECT_BINARY_DIR@" graphjit dependencies /)
endif()
# Only the plug-in needs MPI, and nothing needs the plug-in.
set(SHLIBDEPS_EXECUTABLE dpkg-shlibdeps -xlibopenmpi3)
]])
set(CPACK_PROJECT_CONFIG_FILE ${package}/ByGenerator.cmake)
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/dist)
set(CPACK_PACKAGE_FILE_NAME graphjit-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "The libraries, the headers and the tools, with their LLVM inside.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The graphjit project")
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
