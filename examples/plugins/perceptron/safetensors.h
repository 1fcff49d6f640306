/* A network as a safetensors file, with the arrays "N.weight" and "N.bias" for each layer. */
#pragma once

#include "network.h"

bool safetensors_write(const char *path, struct shape shape, const float *weights,
                       struct gtrain_failure *err);
