/* A request as far as its handler, with a splat's options. The first byte says how much of a valid
 * request goes around the input, since the fuzzer cannot see into cJSON to find that itself. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/frame.h"
#include "proto/json.h"
#include "proto/message.h"
#include "proto/methods.h"
#include "splat/options.h"
#include "tests/support/fuzz_target.h"

#define REQUEST "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"%s\",\"params\":"

static void take_request(const char *body, size_t bytes)
{
    cJSON *json = NULL;
    struct message message;
    struct splat_options options;
    struct error err = {0};
    enum method method;
    size_t bulk_bytes = 0;
    bool ok = frame_parse(body, bytes, &json, &err) &&
              request_bulk_bytes(json, &bulk_bytes, &err) && message_parse(json, &message, &err) &&
              (!message.method ||
               (method_find(message.method, &method, &err) &&
                method_check_params(method, message.params, &err) &&
                options_from_json(&splat_option_table, json_get(message.params, "options"),
                                  &options, &err)));
    if (bulk_bytes > UPLOAD_MAX_BYTES || (!ok && !err.text[0]))
        abort();
    cJSON_Delete(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes < 2)
        return 0;
    const struct method_spec *spec = &method_specs[data[1] % METHOD_COUNT];
    const char *rest = (const char *)data + 2,
               *param = spec->params[data[0] / 4 % METHOD_MAX_PARAMS].name;
    const char *option = splat_option_table.specs[data[1] % splat_option_table.count].name;
    int length = (int)(bytes - 2);
    char *body;
    if (data[0] % 4 == 0) {
        take_request(rest, bytes - 2);
        return 0;
    }
    if (data[0] % 4 == 1)
        length =
            asprintf(&body, REQUEST "{\"%s\":%.*s}}", spec->name, param ? param : "", length, rest);
    else
        length =
            asprintf(&body, REQUEST "{\"input\":\"/\",\"options\":{\"%s\":%s%.*s%s}}}", "submit",
                     option, data[0] % 2 ? "\"" : "", length, rest, data[0] % 2 ? "\"" : "");
    if (length >= 0) {
        take_request(body, (size_t)length);
        free(body);
    }
    return 0;
}
