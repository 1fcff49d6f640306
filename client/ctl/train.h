#pragma once

#include "client/ctl/session.h"

/* The key of a request is the same for the same scene and options, and begins with `prefix`. */
enum { TRAIN_KEY_BYTES = 64 };
MUST_CHECK bool train_make_key(const struct arguments *args, const char *prefix, const char *input,
                               char key[TRAIN_KEY_BYTES], struct error *err);

/* Refuses, without --force, if `folder` holds a finished result whose key does not begin with
 * `key`, or that is older than a file in `input` (which may be NULL). */
MUST_CHECK bool train_check_overwrite(const struct arguments *args, const char *folder,
                                      const char *key, const char *input, struct error *err);

/* Takes a scene from submission to its results in `folder`, which the caller has claimed, and
 * closes the session. `started_seconds` is when the command began, by clock_seconds. */
enum exit_code train_into(struct session *session, const char *input, const char *key,
                          const char *folder, double started_seconds);
