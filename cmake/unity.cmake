# With CMAKE_UNITY_BUILD, each folder is compiled as one unit. Parsing the standard headers once
# instead of for every file makes a full build, and clang-tidy, several times quicker. Grouping by
# folder keeps the rule simple: names in anonymous namespaces must differ within a folder.
function(mqstore_group_sources_by_folder directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "^/.*\\.cpp$")
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_source_files_properties(${source} DIRECTORY ${directory} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
  get_directory_property(subdirectories DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(subdirectory IN LISTS subdirectories)
    mqstore_group_sources_by_folder(${subdirectory})
  endforeach()
endfunction()

mqstore_group_sources_by_folder(${PROJECT_SOURCE_DIR})
