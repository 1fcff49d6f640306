/* Trains a scene on the running daemon, shows its progress, and fetches its results.
 *
 *     cc train_scene.c -o train_scene $(pkg-config --cflags --libs gtrain-client)
 *     ./train_scene SCENE OUTPUT STEPS */
#include <gtrain/client.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static double number(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

static const char *text(const cJSON *object, const char *key)
{
    const char *value = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    return value ? value : "";
}

static void on_progress(void *context, const cJSON *job)
{
    (void)context;
    fprintf(stderr, "\rstep %.0f of %.0f", number(job, "step"), number(job, "steps"));
}

static bool submit(struct gtrain_client *client, const char *scene, const char *steps, int64_t *id,
                   gtrain_client_error *err)
{
    char input[GTRAIN_CLIENT_PATH_BYTES];
    if (!gtrain_deliver(client, scene, false, NULL, input, err))
        return false;
    cJSON *params = cJSON_CreateObject(), *job;
    cJSON_AddStringToObject(params, "input", input);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(params, "options"), "steps", steps);
    if (!gtrain_call(client, "submit", params, &job, err))
        return false;
    *id = (int64_t)number(job, "id");
    cJSON_Delete(job);
    return true;
}

/* A job that fails is no error of the call, so look at its state. */
static bool await_done(struct gtrain_client *client, int64_t id, gtrain_client_error *err)
{
    const struct gtrain_watcher watcher = {.on_progress = on_progress};
    cJSON *job;
    if (!gtrain_wait(client, id, &watcher, &job, err))
        return false;
    fputc('\n', stderr);
    bool is_done = strcmp(text(job, "state"), "done") == 0;
    snprintf(err->text, sizeof err->text, "%s: %s", text(job, "state"), text(job, "error"));
    cJSON_Delete(job);
    return is_done;
}

int main(int argc, char **argv)
{
    char scene[GTRAIN_CLIENT_PATH_BYTES], socket[GTRAIN_CLIENT_PATH_BYTES];
    if (argc != 4) {
        fputs("Usage: train_scene SCENE OUTPUT STEPS\n", stderr);
        return 2;
    }
    if (!realpath(argv[1], scene)) {
        perror(argv[1]);
        return 1;
    }
    mkdir(argv[2], 0777); /* If this fails, the fetch says why. */

    struct gtrain_client *client = NULL;
    gtrain_client_error err;
    cJSON *files = NULL;
    int64_t id;
    bool ok = gtrain_default_socket(socket, &err) && gtrain_open_unix(socket, &client, &err) &&
              gtrain_hello(client, NULL, &err) && submit(client, scene, argv[3], &id, &err) &&
              await_done(client, id, &err) && gtrain_fetch(client, id, argv[2], &files, &err);
    if (!ok)
        fprintf(stderr, "train_scene: %s\n", err.text);
    for (const cJSON *file = files ? files->child : NULL; file; file = file->next)
        printf("%s/%s\n", argv[2], text(file, "name"));
    cJSON_Delete(files);
    gtrain_close(client);
    return ok ? 0 : 1;
}
