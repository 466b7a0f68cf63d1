graphjit_runtime_part(data USES absl::statusor)
graphjit_guide_fuzzers(TARGET graphjit-data)
