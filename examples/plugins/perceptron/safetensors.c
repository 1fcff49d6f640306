#include "safetensors.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* The file is the length of a JSON header, that header, and the arrays that it names. */
bool safetensors_write(const char *path, struct shape shape, const float *weights,
                       struct gtrain_failure *err)
{
    char header[256 * (MAX_HIDDEN_LAYERS + 1)];
    uint64_t length = 0;
    for (int i = 0; i <= shape.hidden_layers; i++) {
        struct layer l = network_layer(shape, i);
        length += snprintf(
            header + length, sizeof header - length,
            "%c\"%d.weight\":{\"dtype\":\"F32\",\"shape\":[%d,%d],\"data_offsets\":[%zu,%zu]},"
            "\"%d.bias\":{\"dtype\":\"F32\",\"shape\":[%d],\"data_offsets\":[%zu,%zu]}",
            i ? ',' : '{', i, l.outputs, l.inputs, 4 * l.weights, 4 * l.biases, i, l.outputs,
            4 * l.biases, 4 * (l.biases + l.outputs));
    }
    for (header[length++] = '}'; length % 8;)
        header[length++] = ' ';
    FILE *file = fopen(path, "wbe");
    bool ok = file && fwrite(&length, sizeof length, 1, file) && fwrite(header, length, 1, file) &&
              fwrite(weights, network_floats(shape) * sizeof(float), 1, file);
    ok = file && fclose(file) == 0 && ok;
    return ok || gtrain_fail(err, GTRAIN_FAIL_IO, "cannot write %s: %s", path, strerror(errno));
}
