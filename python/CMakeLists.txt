# What the Python package has beside python/heddle. pip installs the whole prefix into the package's folder.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN heddle
  native/array.cpp native/calls.cpp native/gate.cpp native/job.cpp native/module.cpp native/operands.cpp)
heddle_compile_by_folder(_native)
target_link_libraries(_native PRIVATE heddle heddle_cuda_headers fmt::fmt)
if(HEDDLE_EMULATOR)
  target_link_libraries(_native PRIVATE heddle_emulator)
else()
  target_link_libraries(_native PRIVATE CUDA::cudart_static)
  target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
endif()
target_compile_definitions(_native PRIVATE HEDDLE_VERSION="${PROJECT_VERSION}"
                                           HEDDLE_HEAP_IS_HOST_MEMORY=$<BOOL:${HEDDLE_EMULATOR}>)
set_property(TARGET _native PROPERTY INSTALL_RPATH "$ORIGIN/lib")
# With an RPATH, and not a RUNPATH, the interpreter's own holds too. conda's torch needs the libstdc++ there.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)
install(TARGETS _native LIBRARY DESTINATION .)

# Triton's device calls, without and with multimem. The emulator's package has them too, to compile kernels.
# For 90a there is no assert, which keeps a kernel's wgmma pipeline. It holds nothing that later GPUs lack.
# With -rdc, the collectives would load their constant traits from memory.
foreach(architecture 80 90a)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/triton_sm${architecture}")
  add_custom_command(OUTPUT "${stem}.ptx" DEPENDS device/triton.cu DEPFILE "${stem}.d" VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -ptx
            -arch=compute_${architecture} -DHEDDLE_LOADED_MODULE -DHEDDLE_FABRIC=0 "-I${PROJECT_SOURCE_DIR}/device"
            -MD -MF "${stem}.d" "${CMAKE_CURRENT_SOURCE_DIR}/device/triton.cu" -o "${stem}.ptx")
  add_custom_command(OUTPUT "${stem}.ll" DEPENDS "${stem}.ptx" device/embed_ptx.py VERBATIM
    COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/device/embed_ptx.py" "${stem}.ptx" "${stem}.ll")
  list(APPEND triton_libraries "${stem}.ll")
endforeach()
add_custom_target(heddle_triton ALL DEPENDS ${triton_libraries})
install(FILES ${triton_libraries} DESTINATION lib/heddle)
