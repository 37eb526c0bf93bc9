# Writes OUTPUT, an assembly file that defines each symbol which LIBRARY exports, for libheddle_signpost.so.
#
# A program that links libnvshmem.a takes it for a static library, and so sets no run path. The signpost has no
# SONAME, so the program records its path. It is a filter: the loader takes all its symbols from libheddle, which it
# finds beside it.
execute_process(COMMAND "${NM}" --dynamic --defined-only --portability "${LIBRARY}"
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" symbols "${symbols}")
set(text ".section .note.GNU-stack, \"\", %progbits\n")
foreach(symbol IN LISTS symbols)
  if(symbol MATCHES "^([^ ]+) [TW] ")
    string(APPEND text ".text\n.globl ${CMAKE_MATCH_1}\n.type ${CMAKE_MATCH_1}, %function\n${CMAKE_MATCH_1}: .long 0\n")
  endif()
endforeach()
file(WRITE "${OUTPUT}" "${text}")
