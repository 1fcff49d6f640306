#include "network.h"

#include <cblas.h>
#include <math.h>
#include <string.h>

struct layer network_layer(struct shape shape, int index)
{
    size_t width = (size_t)shape.width, first = width * (PIXELS + 1), last = CLASSES * (width + 1);
    struct layer l = {PIXELS, shape.width, 0, 0};
    if (index == shape.hidden_layers)
        l = (struct layer){shape.width, CLASSES, first, 0};
    else if (index > 0)
        l = (struct layer){shape.width, shape.width,
                           first + last + (index - 1) * width * (width + 1), 0};
    l.biases = l.weights + (size_t)l.inputs * (size_t)l.outputs;
    return l;
}

size_t network_floats(struct shape shape)
{
    size_t width = (size_t)shape.width;
    return width * (PIXELS + 1) + (width + 1) * (CLASSES + (shape.hidden_layers - 1) * width);
}

/* Each layer's inputs, the logits, and room for two layers' gradients. */
size_t network_work_floats(struct shape shape, int count)
{
    return (size_t)count * (PIXELS + (size_t)shape.width * (shape.hidden_layers + 2) + CLASSES);
}

static float *inputs_of(struct shape shape, struct batch batch, int index)
{
    return batch.work + (index ? (size_t)batch.count * (PIXELS + (index - 1) * shape.width) : 0);
}

/* SplitMix64. */
uint64_t random_at(uint64_t seed, uint64_t index)
{
    uint64_t x = seed + (index + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

void network_randomise(struct shape shape, float *weights, uint64_t seed)
{
    for (int index = 0; index <= shape.hidden_layers; index++) {
        struct layer l = network_layer(shape, index);
        float bound = sqrtf(6.0f / (float)(l.inputs + l.outputs));
        for (size_t i = l.weights; i < l.biases; i++)
            weights[i] = bound * ((float)(random_at(seed, i) >> 40) / (1 << 23) - 1);
    }
}

void network_make_identity(struct shape shape, float *weights)
{
    struct layer l = network_layer(shape, shape.hidden_layers - 1);
    for (size_t i = 0; i < (size_t)shape.width; i++)
        weights[l.weights + i * (shape.width + 1)] = 1;
}

/* Returns the logits, [count][CLASSES]. */
static float *forward(struct shape shape, const float *weights, struct batch batch)
{
    for (int index = 0;; index++) {
        struct layer l = network_layer(shape, index);
        float *out = inputs_of(shape, batch, index + 1);
        for (size_t row = 0; row < (size_t)batch.count; row++)
            memcpy(out + row * l.outputs, weights + l.biases, l.outputs * sizeof *out);
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, batch.count, l.outputs, l.inputs, 1,
                    inputs_of(shape, batch, index), l.inputs, weights + l.weights, l.inputs, 1, out,
                    l.outputs);
        if (index == shape.hidden_layers)
            return out;
        for (int i = 0; i < batch.count * l.outputs; i++)
            out[i] = out[i] > 0 ? out[i] : 0;
    }
}

static int likeliest(const float logits[CLASSES])
{
    int best = 0;
    for (int c = 1; c < CLASSES; c++)
        best = logits[c] > logits[best] ? c : best;
    return best;
}

int network_test(struct shape shape, const float *weights, struct batch batch)
{
    const float *logits = forward(shape, weights, batch);
    int right = 0;
    for (int row = 0; row < batch.count; row++, logits += CLASSES)
        right += likeliest(logits) == batch.labels[row];
    return right;
}

/* Returns the loss, and replaces the logits with its gradient. */
static float cross_entropy(float logits[CLASSES], int label, float scale)
{
    float top = logits[likeliest(logits)], own = logits[label], sum = 0;
    for (int c = 0; c < CLASSES; c++)
        sum += logits[c] = expf(logits[c] - top);
    for (int c = 0; c < CLASSES; c++)
        logits[c] = scale * (logits[c] / sum - (c == label));
    return scale * (logf(sum) + top - own);
}

float network_backward(struct shape shape, const float *weights, struct batch batch, float scale,
                       float *gradient)
{
    float *by_output = forward(shape, weights, batch), loss = 0;
    float *spare = by_output + (size_t)batch.count * CLASSES;
    for (size_t row = 0; row < (size_t)batch.count; row++)
        loss += cross_entropy(by_output + row * CLASSES, batch.labels[row], scale);
    for (int index = shape.hidden_layers;; index--) {
        struct layer l = network_layer(shape, index);
        const float *in = inputs_of(shape, batch, index);
        cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, l.outputs, l.inputs, batch.count, 1,
                    by_output, l.outputs, in, l.inputs, 0, gradient + l.weights, l.inputs);
        memset(gradient + l.biases, 0, l.outputs * sizeof *gradient);
        for (size_t row = 0; row < (size_t)batch.count; row++)
            cblas_saxpy(l.outputs, 1, by_output + row * l.outputs, 1, gradient + l.biases, 1);
        if (index == 0)
            return loss;
        float *by_input = spare + (size_t)(index % 2) * batch.count * shape.width;
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, batch.count, l.inputs, l.outputs, 1,
                    by_output, l.outputs, weights + l.weights, l.inputs, 0, by_input, l.inputs);
        for (int i = 0; i < batch.count * l.inputs; i++)
            by_input[i] = in[i] > 0 ? by_input[i] : 0;
        by_output = by_input;
    }
}

void network_adam(size_t floats, float *state, const float *gradient, float rate, int64_t update)
{
    const float beta1 = 0.9f, beta2 = 0.999f;
    const float tiny = 1e-16f; /* Keeps an idle weight's moments from turning denormal, and slow. */
    float *restrict weights = state, *restrict mean = state + floats;
    float *restrict variance = state + 2 * floats;
    rate *= sqrtf(1 - powf(beta2, (float)update)) / (1 - powf(beta1, (float)update));
    for (size_t i = 0; i < floats; i++) {
        float g = gradient[i] + tiny;
        mean[i] += (1 - beta1) * (g - mean[i]);
        variance[i] += (1 - beta2) * (g * g - variance[i]);
        weights[i] -= rate * mean[i] / (sqrtf(variance[i]) + 1e-8f);
    }
}
