cmake_minimum_required(VERSION 3.20)
project(sdrn_memory C CXX)

option(SDRN_PIP "Build for a wheel, which packs the Python modules and commands itself" OFF)
set(SDRN_EXTRAS "" CACHE STRING "Extras of pyproject.toml to fetch as well, such as camera,mcp")

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(message_packages builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package ${message_packages})
  find_package(${package} REQUIRED)
endforeach()
find_package(service_msgs QUIET)  # Humble has none, and needs none.
include(cmake/mend_wheels.cmake)

file(GLOB interfaces RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})

if(NOT SDRN_PIP)
  # rosidl installs the Python package, with an empty __init__.py; ours go in beside its modules.
  configure_file(${PROJECT_NAME}/__init__.py
    rosidl_generator_py/${PROJECT_NAME}/__init__.py COPYONLY)
  install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
    PATTERN __pycache__ EXCLUDE)
  install(PROGRAMS scripts/sdrn-memory DESTINATION bin)
  if(NOT CMAKE_CROSSCOMPILING)
    configure_file(cmake/after_install.cmake.in after_install.cmake @ONLY)
    install(SCRIPT ${PROJECT_BINARY_DIR}/after_install.cmake)
  endif()
endif()
install(PROGRAMS scripts/demo_robot scripts/memory_node DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test TIMEOUT 3000 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
