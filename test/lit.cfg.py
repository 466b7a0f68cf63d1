"""Configures lit. `-Dbuild=` and `-Dllvm_tools=` name those folders, if they are elsewhere."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lit.formats

if TYPE_CHECKING:
    config: Any = ...
    lit_config: Any = ...

tests = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", tests.parent / "build")).resolve()
llvm_tools = lit_config.params.get("llvm_tools", "/usr/lib/llvm-22/bin")

config.name = "graphjit"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test")
config.substitutions.append(("%{build}", str(build)))
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.environment["GRAPHJIT_VERIFY"] = "1"
config.environment["GRAPHJIT_CACHE_DIR"] = ""

if lit_config.params.get("sanitizer"):
    config.available_features.add("sanitizer")

cuda_headers = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
if (cuda_headers / "cuda.h").exists() and (cuda_headers / "cublas_v2.h").exists():
    config.available_features.add("cuda-headers")
    config.substitutions.append(("%{cuda-headers}", str(cuda_headers)))
