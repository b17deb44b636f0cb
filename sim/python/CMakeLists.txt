# The package `sim`, in build/python. A wheel holds it and the program.
set(package ${PROJECT_BINARY_DIR}/python/sim)
pybind11_add_module(sim_python NO_EXTRAS commands.cpp strategy.cpp)
target_link_libraries(sim_python PRIVATE simulator)
target_link_options(sim_python PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(sim_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sim sim/*.py sim/*.pyi sim/py.typed)
foreach(file ${files})
  configure_file(sim/${file} ${package}/${file} COPYONLY)
endforeach()

if(SKBUILD)
  install(TARGETS sim_python DESTINATION sim COMPONENT wheel)
  install(TARGETS sim DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
endif()
