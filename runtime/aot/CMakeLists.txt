graphjit_runtime_part(runtime-aot FREESTANDING)
