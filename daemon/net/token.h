/* The secret that admits a TCP client. Only its hash stays in memory. */
#pragma once

#include "base/error.h"

struct token {
    unsigned char hash[32];
};

/* Reads the file, or creates it with mode 0600. Refuses one that others may read. */
MUST_CHECK bool token_load(struct token *token, const char *path, struct error *err);

/* The time that it takes says nothing about the secret, or its length. */
bool token_matches(const struct token *token, const char *offered);
