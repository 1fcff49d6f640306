"""A plugin with one operator and one option, for tests to vary."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
SOURCE = """
#include <gtrain/plugin.h>
struct options { double weight; int small; char label[GTRAIN_TEXT_SIZE]; };
extern void nowhere(void);
static bool has_weight(const void *o) { return ((const struct options *)o)->weight > 0; }
static void on_close(struct gtrain_job *job) { CALL; }
static const struct gtrain_option rows[] = {
    {GTRAIN_OPTION(struct options, FIELD), .name = "weight", .type = GTRAIN_OPTION_NUMBER, .max = 1,
     ROW},
    {0}};
static const struct gtrain_operator hooks = {
    .size = sizeof hooks, .name = "mine", .device_types = GTRAIN_DEVICE_CPU, .options = rows,
    .options_size = sizeof(struct options), .close = on_close, HOOKS};
static const struct gtrain_kind kind = {.size = sizeof kind, .name = "empty"};
const struct gtrain_plugin SYMBOL = {
    GTRAIN_PLUGIN, .name = "mine", .operators = (const struct gtrain_operator *[]){&hooks, 0}, TOP};
"""
SOUND = {
    "CALL": "",
    "FIELD": "weight",
    "ROW": "",
    "HOOKS": "",
    "SYMBOL": "gtrain_plugin",
    "TOP": "",
}


def compile_plugin(folder, **changes):
    defines = [f"-D{name}={text}" for name, text in (SOUND | changes).items()]
    command = ["cc", "-w", "-shared", "-fPIC", f"-I{ROOT}/include", *defines, "-xc", "-"]
    subprocess.run([*command, "-o", folder / "mine.so"], input=SOURCE.encode(), check=True)
    return folder / "mine.so"
