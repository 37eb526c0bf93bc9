# Tests spend more time being compiled than running.
add_compile_options("$<IF:$<COMPILE_LANGUAGE:CUDA>,-Xcompiler=-O1,-O1>")

heddle_add_folders("*")
