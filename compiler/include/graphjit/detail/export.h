// Marks what libgraphjit.so exports. Everything else in it is hidden.

#pragma once

#define GRAPHJIT_API __attribute__((visibility("default")))
