/* The control protocol's vocabulary. One table drives dispatch, permissions and docs. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"

enum {
    PROTOCOL_VERSION = 1,
    DEFAULT_PORT = 6009,
    FETCH_MAX_BYTES = 4 << 20,
    UPLOAD_MAX_BYTES = 1 << 20,
    METHOD_MAX_PARAMS = 8,
    DAEMON_EXIT_RESTART = 75, /* A private daemon asks its client to start it again. */
    MAX_PRIORITY = 1000,
};

enum method {
    METHOD_HELLO,
    METHOD_SUBMIT,
    METHOD_STATUS,
    METHOD_LIST,
    METHOD_WAIT,
    METHOD_LOGS,
    METHOD_METRICS,
    METHOD_PAUSE,
    METHOD_RESUME,
    METHOD_RETRY,
    METHOD_CANCEL,
    METHOD_RM,
    METHOD_FETCH,
    METHOD_DEVICES,
    METHOD_KINDS,
    METHOD_PROBE,
    METHOD_UPLOAD,
    METHOD_TOKEN,
    METHOD_VIEW,
    METHOD_CAMERAS,
    METHOD_FRAME,
    METHOD_PHOTO,
    METHOD_SIBR,
    METHOD_SIBR_FILE,
    METHOD_COUNT,
};

enum param_type { PARAM_TEXT, PARAM_COUNT, PARAM_PRIORITY, PARAM_NUMBER, PARAM_FLAG, PARAM_OBJECT };

struct param_spec {
    const char *name;
    enum param_type type; /* A count is a whole number from 0 to below 10^15. */
    bool required;
    bool needs_token; /* A viewer's link allows the method, but not this. */
};

struct method_spec {
    const char *name;
    const char *summary;
    bool takes_bulk;   /* As many raw bytes as its `bytes` says follow the request. */
    bool before_login; /* Allowed over TCP without the token. */
    bool for_tickets;  /* Allowed to whoever has only a viewer's link. */
    bool names_job;    /* Its `id` must be a job's. */
    struct param_spec params[METHOD_MAX_PARAMS]; /* Unused entries have no name. */
};

extern const struct method_spec method_specs[METHOD_COUNT];

/* An unknown name is ERR_USAGE, and suggests the nearest. */
MUST_CHECK bool method_find(const char *name, enum method *out, struct error *err);

/* Refuses missing, mistyped and unknown params; null counts as missing. Accepts NULL. */
MUST_CHECK bool method_check_params(enum method method, const cJSON *params, struct error *err);

/* The raw bytes that follow this message: 0 unless it is a request that takes them. More than
 * UPLOAD_MAX_BYTES is ERR_USAGE. */
MUST_CHECK bool request_bulk_bytes(const cJSON *message, size_t *bytes, struct error *err);

#define JOB_RESUMED_LINE "back in line" /* In its log. */

enum job_state { JOB_QUEUED, JOB_RUNNING, JOB_PAUSED, JOB_DONE, JOB_FAILED, JOB_CANCELLED };

const char *job_state_name(enum job_state state);
MUST_CHECK bool job_state_from_name(const char *name, enum job_state *out); /* Accepts NULL. */

static inline bool job_state_has_ended(enum job_state state) { return state >= JOB_DONE; }
