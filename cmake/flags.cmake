# Warnings, sanitizers and what keeps the kernels free of the C++ library.

set(c_flags -Wall -Wextra -Wpedantic -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes)
set(cuda_flags -Wno-deprecated-gpu-targets
  -Xcompiler=-Wall,-Wextra,-fno-exceptions,-fno-threadsafe-statics)

if(GPUVET_WERROR)
  list(APPEND c_flags -Werror)
  list(APPEND cuda_flags --Werror=all-warnings -Xcompiler=-Werror)
endif()

if(GPUVET_SANITIZE)
  # This compiles in two thirds of the time, and reports still name their lines.
  list(APPEND c_flags -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
    -fno-omit-frame-pointer -UNDEBUG)
  add_link_options(-fsanitize=address,undefined)
endif()

add_compile_options(
  "$<$<COMPILE_LANGUAGE:C>:${c_flags}>"
  "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
