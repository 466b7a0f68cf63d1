graphjit_runtime_part(base USES absl::statusor)
