graphjit_runtime_part(hostcalls USES absl::statusor)
graphjit_guide_fuzzers(TARGET graphjit-hostcalls)
