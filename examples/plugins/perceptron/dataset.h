/* Labelled 28x28 pictures, in the IDX files of MNIST and Fashion-MNIST, with or without gzip. */
#pragma once

#include <gtrain/plugin.h>

enum { SIDE = 28, PIXELS = SIDE * SIDE, CLASSES = 10 };

struct dataset {
    size_t count;
    uint8_t *pixels, *labels; /* [count][PIXELS], [count] */
    uint32_t checksum;
};

/* `prefix` is "train" or "t10k", in the job's input folder. Close it also after a failure. */
bool dataset_open(struct dataset *d, struct gtrain_job *job, const char *prefix,
                  struct gtrain_failure *err);
void dataset_close(struct dataset *d);
