# A sanitizer build links only into sanitized programs, which these are not.
if(HEDDLE_SANITIZE OR NOT HEDDLE_PERFTEST)
  return()
endif()

heddle_python_test(package.installed "package_test.py;PackageTest" NO_GPU_NEEDED TIMEOUT 600)

find_package(Git)
# Building the library once more is quick only for the emulator.
set(when FULL_ONLY)
if(HEDDLE_EMULATOR)
  set(when "")
endif()
heddle_python_test(package.fetch_content "package_test.py;FetchContentTest" NO_GPU_NEEDED TIMEOUT 1200 ${when})
if(NOT Git_FOUND)
  set_property(TEST package.fetch_content PROPERTY DISABLED ON)
endif()
