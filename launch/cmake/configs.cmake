# Builds configs/*.ini into the program, so that their names work wherever it is run from.
file(GLOB configs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*.ini)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${configs})
set(entries "")
foreach(config IN LISTS configs)
  cmake_path(GET config STEM name)
  file(READ ${config} text)
  string(APPEND entries "{\"${name}\", R\"ini(${text})ini\"},\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/launch_settings/shipped_configs.inc CONTENT "@entries@" @ONLY)

# So are the parts of a batch script.
foreach(name launching retrying)
  set(part ${PROJECT_SOURCE_DIR}/launch/slurm/${name}.bash)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${part})
  file(READ ${part} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/launch_slurm/${name}.inc CONTENT "R\"bash(@text@)bash\"\n" @ONLY)
endforeach()
