// The parts of neural networks. Images are NHWC, kernels HWIO, and sequences batch first.

#pragma once

#include <graphjit/nn/convolution.h>
#include <graphjit/nn/functions.h>
#include <graphjit/nn/layers.h>
#include <graphjit/nn/losses.h>
#include <graphjit/nn/module.h>
#include <graphjit/nn/recurrent.h>
