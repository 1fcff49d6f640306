/* A multilayer perceptron in one array of floats: hidden layers of one width with ReLU, and
 * softmax. It knows nothing of jobs or devices. */
#pragma once

#include "dataset.h"

enum { MAX_HIDDEN_LAYERS = 16 };

struct shape {
    int width, hidden_layers;
};

/* Its weights are [outputs][inputs], and its biases follow them. */
struct layer {
    int inputs, outputs;
    size_t weights, biases;
};

/* The pictures of one pass through the network, and its memory. */
struct batch {
    int count;
    const uint8_t *labels;
    float *work; /* Starts with the inputs, [count][PIXELS]. */
};

/* From 0 to hidden_layers, which is the output's. The hidden layers after the first lie at the end
 * of the array, so that one more only makes it longer. */
struct layer network_layer(struct shape shape, int index);
size_t network_floats(struct shape shape);
size_t network_work_floats(struct shape shape, int count);

uint64_t random_at(uint64_t seed, uint64_t index);
void network_randomise(struct shape shape, float *weights, uint64_t seed);

/* Makes the last hidden layer, which starts as zeros, pass its inputs on unchanged. */
void network_make_identity(struct shape shape, float *weights);

/* Returns how many it labels rightly. */
int network_test(struct shape shape, const float *weights, struct batch batch);

/* Returns `scale` times the sum of the cross-entropies, and stores its gradient. */
float network_backward(struct shape shape, const float *weights, struct batch batch, float scale,
                       float *gradient);

/* `state` is the weights, and then Adam's two moments. `update` counts from 1. */
void network_adam(size_t floats, float *state, const float *gradient, float rate, int64_t update);
