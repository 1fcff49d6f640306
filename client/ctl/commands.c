#include "client/ctl/commands.h"

#include <string.h>

/* clang-format off */
const struct flag flags[FLAG_COUNT] = {
    [FLAG_OUTPUT] = {.name = "output", .letter = 'o', .value = "DIR", .group = GROUP_OUTPUT,
        .help = "Folder for the results; made if it is missing"},
    [FLAG_FORCE] = {.name = "force", .group = GROUP_FORCE,
        .help = "Replace a different result that DIR holds"},
    [FLAG_CSV] = {.name = "csv", .group = GROUP_LIST,
        .help = "Print options, scores, time and memory as CSV"},
    [FLAG_UP] = {.name = "up", .value = "DIRECTION", .group = GROUP_CONVERT,
        .help = "Stand the model upright, given what points up now: an axis such as -z, or X,Y,Z"},
    [FLAG_USER] = {.name = "user", .value = "NAME", .group = GROUP_TOKEN,
        .help = "Another user's, by name or number; for administrators"},
    [FLAG_RENEW] = {.name = "renew", .group = GROUP_TOKEN,
        .help = "Make a new one; the old one stops working"},
    [FLAG_FOLLOW] = {.name = "follow", .letter = 'f', .group = GROUP_LOGS,
        .help = "Keep printing lines until the job ends"},
    [FLAG_SCENE_ONLY] = {.name = "scene-only", .group = GROUP_DEMO,
        .help = "Write DIR/scene and stop"},
    [FLAG_SCENE_SIZE] = {.name = "scene-size", .value = "WxH", .group = GROUP_DEMO,
        .help = "Size of the scene's photographs, in pixels"},
    [FLAG_SCENE_VIEWS] = {.name = "scene-views", .value = "N", .group = GROUP_DEMO,
        .help = "Number of photographs"},
    [FLAG_SIBR] = {.name = "sibr", .group = GROUP_VIEW,
        .help = "In place of the page, serve the SIBR viewer on a local port"},
    [FLAG_PORT] = {.name = "port", .value = "N", .group = GROUP_VIEW,
        .help = "That port (default: 6009); 0 picks one"},
    [FLAG_NO_OPEN] = {.name = "no-open", .group = GROUP_VIEW, .help = "Only print the link"},
    [FLAG_ORBIT] = {.name = "orbit", .value = "N", .group = GROUP_RENDER,
        .help = "N pictures on a circle around the scene"},
    [FLAG_SIZE] = {.name = "size", .value = "WxH", .group = GROUP_RENDER,
        .help = "Of the pictures, in pixels (default: the photographs')"},
    [FLAG_DEPTH] = {.name = "depth", .group = GROUP_RENDER,
        .help = "Show depth, from yellow (near) to blue"},
    [FLAG_DEVICE] = {.name = "device", .value = "NAME", .group = GROUP_DEVICE,
        .help = "What draws a model file, such as cuda:1 or cpu:0"},
    [FLAG_NAME] = {.name = "name", .value = "TEXT", .group = GROUP_JOB,
        .help = "What lists call the job"},
    [FLAG_TAG] = {.name = "tag", .value = "TEXT", .group = GROUP_TAG,
        .help = "The label of a batch of jobs"},
    [FLAG_PRIORITY] = {.name = "priority", .value = "N", .group = GROUP_JOB,
        .help = "From -1000 to 1000; your higher ones go first (default: 0)"},
    [FLAG_UPLOAD] = {.name = "upload", .group = GROUP_JOB,
        .help = "Send the scene even if the daemon could read it in place"},
    [FLAG_KIND] = {.name = "kind", .value = "NAME", .group = GROUP_KIND,
        .help = "Kind of job (default: splat)"},
    [FLAG_SET] = {.name = "set", .value = "KEY=VALUE", .group = GROUP_SET,
        .help = "Set an option of any kind of job; may be repeated"},
    [FLAG_PRIVATE] = {.name = "private", .group = GROUP_PRIVATE,
        .help = "Start one even if a daemon is running (the default under Slurm)"},
    [FLAG_DEVICES] = {.name = "devices", .value = "LIST", .group = GROUP_PRIVATE,
        .help = "Its devices: auto, or a list such as cuda:0 or cpu:0,cpu:1"},
    [FLAG_MEMORY_LIMIT] = {.name = "memory-limit", .value = "SIZE", .group = GROUP_PRIVATE,
        .help = "Most memory on each device, such as 512M or 8G"},
    [FLAG_ALLOCATOR] = {.name = "allocator", .value = "NAME", .group = GROUP_PRIVATE,
        .help = "How it takes memory: grow, reserve or direct"},
    [FLAG_PLUGIN] = {.name = "plugin", .value = "FILE", .group = GROUP_PRIVATE,
        .help = "A plugin for it to load; may be repeated"},
    [FLAG_CONFIG] = {.name = "config", .value = "FILE", .group = GROUP_PRIVATE,
        .help = "Its config file, in place of ~/.config/gtrain/gtraind.conf"},
    [FLAG_SOCKET] = {.name = "socket", .value = "PATH", .group = GROUP_GLOBAL,
        .help = "Use the daemon at this Unix socket"},
    [FLAG_HOST] = {.name = "host", .value = "HOST:PORT", .group = GROUP_GLOBAL,
        .help = "Use the daemon at this TCP address, or by ssh://HOST"},
    [FLAG_TOKEN_FILE] = {.name = "token-file", .value = "FILE", .group = GROUP_GLOBAL,
        .help = "The token for --host, in place of $GTRAIN_TOKEN"},
    [FLAG_JSON] = {.name = "json", .group = GROUP_GLOBAL, .help = "Print the result as JSON"},
    [FLAG_VERSION] = {.name = "version", .group = GROUP_GLOBAL, .help = "Print the version"},
    [FLAG_HELP] = {.name = "help", .letter = 'h', .group = GROUP_GLOBAL, .help = "Print help"},
};

#define SCENE .name = "SCENE", .noun = "a scene", .type = OPERAND_PATH
#define ID .name = "ID", .noun = "a job's id", .type = OPERAND_ID
#define NEW_JOB (GROUP_JOB | GROUP_TAG | GROUP_TRAINING)
#define MODEL .name = "MODEL", .noun = "a model", .type = OPERAND_PATH
#define MODEL_OPTIONS {"background", "Colour behind the model; as it was trained otherwise"}, \
    {"antialias", "Draw with antialiasing, for a model that was trained with it"}
#define SCENE_OPTIONS(holdout) {"holdout", holdout}, {"downscale", NULL}, {"max-side", NULL}, \
    {"resolution", NULL}, {"images", NULL}, {"masks", NULL}

const struct command commands[] = {
    {.name = "train", .operands = {{SCENE}}, .needs_output = true, .run = run_train,
     .groups = GROUP_OUTPUT | GROUP_FORCE | NEW_JOB | GROUP_KIND | GROUP_SET | GROUP_PRIVATE,
     .summary = "Train a scene, show progress and fetch the results",
     .details = "DIR gets model.ply, report.json and preview.png. Ctrl-C stops the job, and the "
                "same command continues it. The original train.py's flags work too.",
     .examples = {"train garden -o out", "train garden -o out --steps 2000 --holdout 8",
                  "train garden -o out --private --memory-limit 2G",
                  "train -s garden -m out --eval --iterations 30000"}},
    {.name = "demo", .run = run_demo,
     .groups = GROUP_OUTPUT | GROUP_FORCE | GROUP_DEMO | NEW_JOB | GROUP_PRIVATE,
     .summary = "Do the same on a built-in scene",
     .details = "Ray-traces a scene into DIR/scene and trains it. Unless told otherwise, DIR is "
                "gtrain-demo and --holdout is 8.",
     .examples = {"demo", "demo -o out --steps 500",
                  "demo --scene-only --scene-size 160x120 --scene-views 12"}},
    {.name = "submit", .operands = {{SCENE, .repeats = true}}, .run = run_submit,
     .groups = NEW_JOB | GROUP_KIND | GROUP_SET,
     .summary = "Queue jobs on a running daemon and print their ids",
     .details = "A scene that the daemon cannot read is uploaded, once.",
     .examples = {"submit garden --steps 30000 --name 'garden, long'",
                  "submit scenes/* --tag tonight", "--host ssh://box submit garden"}},
    {.name = "list", .groups = GROUP_TAG | GROUP_LIST, .run = run_list,
     .summary = "List the jobs, and what each waits for",
     .examples = {"list", "list --tag tonight --csv", "--host box:6009 --token-file box.token list"}},
    {.name = "status", .operands = {{ID}}, .run = run_status, .summary = "Describe a job",
     .examples = {"status 3", "status 3 --json"}},
    {.name = "wait", .operands = {{ID, .repeats = true}}, .groups = GROUP_TAG, .run = run_wait,
     .summary = "Show progress until jobs end",
     .details = "Exits with 0 only if all are done. Ctrl-C leaves them running.",
     .examples = {"wait 3 && gtrainctl fetch 3 -o out", "wait --tag tonight"}},
    {.name = "logs", .operands = {{ID}}, .groups = GROUP_LOGS, .run = run_logs,
     .summary = "Print a job's log", .examples = {"logs 3", "logs 3 --follow"}},
    {.name = "metrics", .operands = {{ID}}, .run = run_metrics,
     .summary = "Print a job's metrics over its run, as CSV", .examples = {"metrics 3"}},
    {.name = "pause", .operands = {{ID, .repeats = true}}, .groups = GROUP_TAG, .run = run_stop,
     .summary = "Save a checkpoint and free the device", .examples = {"pause 3"}},
    {.name = "resume", .operands = {{ID, .repeats = true}}, .run = run_resume,
     .groups = GROUP_TAG | GROUP_TRAINING | GROUP_SET,
     .summary = "Go on from the last checkpoint",
     .details = "Only the length of the run, its devices, --checkpoint-every, --photo-cache "
                "and --sync may change. A job that is done needs more --steps. A tag means its "
                "paused jobs.",
     .examples = {"resume 3", "resume 3 --steps 60000"}},
    {.name = "retry", .operands = {{ID, .repeats = true}}, .run = run_retry,
     .groups = GROUP_TAG | GROUP_TRAINING | GROUP_SET,
     .summary = "Queue a failed or cancelled job again",
     .details = "It goes on from its checkpoint, or starts over if its scene or options no longer "
                "match that.",
     .examples = {"retry 3 --downscale 2", "retry --tag tonight"}},
    {.name = "cancel", .operands = {{ID, .repeats = true}}, .groups = GROUP_TAG, .run = run_stop,
     .summary = "Stop jobs", .examples = {"cancel 3", "cancel --tag tonight"}},
    {.name = "fetch", .operands = {{ID, .repeats = true}}, .needs_output = true,
     .groups = GROUP_OUTPUT | GROUP_TAG, .run = run_fetch,
     .summary = "Copy results into a folder",
     .details = "A job that is not done gives its model so far. With several jobs, each gets the "
                "folder DIR/ID-NAME.",
     .examples = {"fetch 3 -o out", "fetch --tag tonight -o results"}},
    {.name = "view", .operands = {{MODEL, .optional = true}, {SCENE, .optional = true}},
     .groups = GROUP_VIEW | GROUP_PRIVATE,
     .options = {MODEL_OPTIONS, SCENE_OPTIONS("Mark every Nth view as held out")},
     .run = run_view, .summary = "Look at a job or a model file in a browser",
     .details = "MODEL is a job's id, a model file or a folder of results; a file's SCENE adds its "
                "photographs. Prints a link that logs in. SIBR viewers turn to that job, or with "
                "none, to the newest that runs.",
     .examples = {"view", "view 3", "view out garden", "--host ssh://box view --sibr"}},
    {.name = "render", .operands = {{MODEL}, {SCENE, .optional = true}}, .needs_output = true,
     .groups = GROUP_OUTPUT | GROUP_RENDER | GROUP_DEVICE,
     .options = {MODEL_OPTIONS, SCENE_OPTIONS("Draw only every Nth view")},
     .run = run_render, .summary = "Write PNG pictures of a job or a model file",
     .details = "MODEL is a job's id, or a file, which needs no daemon. The pictures are from the "
                "scene's cameras, or with no scene from an orbit.",
     .examples = {"render 3 -o pictures", "render out/model.ply garden -o pictures",
                  "render out/model.ply -o turn --orbit 120 --size 1920x1080"}},
    {.name = "eval", .operands = {{MODEL}, {SCENE}}, .groups = GROUP_OUTPUT | GROUP_DEVICE,
     .options = {MODEL_OPTIONS, SCENE_OPTIONS("Score every Nth view; 0 scores all (default: 8)")},
     .run = run_eval,
     .summary = "Score a model file on a scene, view by view",
     .details = "DIR gets the pictures that the original's 'metrics.py -m DIR' reads. It needs no "
                "daemon.",
     .examples = {"eval out/model.ply garden", "eval point_cloud.ply garden -o scored --json"}},
    {.name = "rm", .operands = {{ID, .repeats = true}}, .groups = GROUP_TAG, .run = run_rm,
     .summary = "Forget jobs, and free their disk", .examples = {"rm 3 4", "rm --tag tonight"}},
    {.name = "inspect", .operands = {{SCENE}}, .groups = GROUP_TRAINING, .run = run_inspect,
     .summary = "Say what a scene holds, what looks wrong and the memory needed",
     .details = "It needs no daemon. Exits with 1 if the scene cannot be trained.",
     .examples = {"inspect garden", "inspect garden --preset best --downscale 2"}},
    {.name = "convert", .groups = GROUP_CONVERT,
     .options = {{"upright", "Stand the model upright, on its largest plane"}, {"crop", NULL},
                 {"sh-degree", "Keep at most this detail of view-dependent colour"}},
     .operands = {{.name = "IN", .noun = "a model"}, {.name = "OUT", .noun = "a file to write"}},
     .run = run_convert, .summary = "Turn a model into a .ply, .spz, .sog or .splat file",
     .details = "It needs no daemon.",
     .examples = {"convert out/model.ply small.sog", "convert big.ply view.spz --up z --crop auto"}},
    {.name = "devices", .run = run_devices, .summary = "List the devices and their memory",
     .examples = {"devices"}},
    {.name = "token", .groups = GROUP_TOKEN, .run = run_token,
     .summary = "Print your token for TCP", .examples = {"token", "token --user ada --renew"}},
    {.name = "relay", .run = run_relay, .summary = "Join stdin and stdout to the daemon",
     .details = "--host ssh://HOST runs this on HOST.", .examples = {"relay"}},
    {0},
};
/* clang-format on */

const struct borrowed_option *command_borrowed(const struct command *command,
                                               const char *training_option)
{
    for (size_t i = 0; i < MAX_BORROWED_OPTIONS && command->options[i].name; i++)
        if (strcmp(command->options[i].name, training_option) == 0)
            return &command->options[i];
    return NULL;
}

bool command_takes_option(const struct command *command, const char *training_option)
{
    return command_borrowed(command, training_option) || command_takes(command, GROUP_TRAINING);
}

const struct operand *command_operand(const struct command *command, size_t index)
{
    for (size_t i = 0; i < MAX_OPERAND_SPECS && command->operands[i].name; i++)
        if (i == index || command->operands[i].repeats)
            return &command->operands[i];
    return NULL;
}

bool flag_exists(const char *name)
{
    for (int id = 0; id < FLAG_COUNT; id++)
        if (strcmp(name, flags[id].name) == 0)
            return true;
    return false;
}
