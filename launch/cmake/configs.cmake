# Texts that are built into the program, so that it needs no file beside it.

# embed(FILE TARGET): the target's sources can include NAME.inc, a string literal of the file's text.
function(embed file target)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/${target}/${name}.inc CONTENT "R\"file(@text@)file\"\n" @ONLY)
endfunction()

# embed_configs(FOLDER OUTPUT): the output lists the name and the text of each INI file in the folder.
function(embed_configs folder output)
  file(GLOB configs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.ini)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${configs})
  set(entries "")
  foreach(config IN LISTS configs)
    cmake_path(GET config STEM name)
    file(READ ${config} text)
    string(APPEND entries "{\"${name}\", R\"ini(${text})ini\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/${output} CONTENT "@entries@" @ONLY)
endfunction()

embed_configs(configs launch_settings/shipped_configs.inc)
embed_configs(configs/sweeps launch_experiments/shipped_sweeps.inc)

foreach(folder launch/slurm launch/reports)
  string(REPLACE / _ target ${folder})
  set(at ${PROJECT_SOURCE_DIR}/${folder})
  file(GLOB parts CONFIGURE_DEPENDS ${at}/*.bash ${at}/*.css ${at}/*.js)
  foreach(part IN LISTS parts)
    embed(${part} ${target})
  endforeach()
endforeach()
