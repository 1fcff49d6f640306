#include <stdio.h>
#include <string.h>

#include "client/ctl/arguments.h"
#include "proto/json.h"
#include "tests/support/harness.h"

struct parsed {
    char words[512];
    struct arguments args;
    struct error err;
    bool ok;
};

/* Spaces divide the words. */
static void parse(struct parsed *p, const char *line)
{
    char *argv[32] = {"gtrainctl"}, *rest = p->words;
    int argc = 1;
    snprintf(p->words, sizeof p->words, "%s", line);
    while (rest)
        argv[argc++] = strsep(&rest, " ");
    p->ok = arguments_parse(&p->args, argc, argv, &p->err);
}

static void check_options(struct test *t, const char *line, const char *expected)
{
    struct parsed p;
    parse(&p, line);
    char *text = cJSON_PrintUnformatted(p.args.options);
    CHECK_THAT(t, p.ok && strcmp(text, expected) == 0, "%s: %s", line, p.ok ? text : p.err.text);
    cJSON_free(text);
    arguments_close(&p.args);
}

TEST(only_the_given_options_are_kept_and_the_last_value_counts)
{
    check_options(t, "train s -o d", "{}");
    check_options(t, "train s -o d --max-gaussians 5 --seed=7 --antialias",
                  "{\"max_gaussians\":\"5\",\"seed\":\"7\",\"antialias\":\"true\"}");
    check_options(t, "submit --antialias s --antialias=false", "{\"antialias\":\"false\"}");
    check_options(t, "submit s --sh-degree 9 --set sh_degree=1", "{\"sh_degree\":\"1\"}");
    check_options(t, "submit s --kind other --set a-b=c=d", "{\"a_b\":\"c=d\"}");
}

TEST(the_original_trainers_flags_serve_wherever_our_own_do)
{
    check_options(t, "train -s s -m d --port 6010", "{\"original_layout\":\"true\"}");
    check_options(t, "eval m s -w -r 2", "{\"background\":\"white\",\"resolution\":\"2\"}");
    check_options(t, "retry 3 --random_background", "{\"background\":\"random\"}");
}

TEST(a_job_that_exists_gets_none_of_the_original_trainers_defaults)
{
    check_options(t, "resume 3 --iterations 9", "{\"steps\":\"9\"}");
    check_options(t, "resume --tag t --iterations 9", "{\"steps\":\"9\"}");
    check_options(t, "retry --tag t --opacity-lr 0.1", "{\"opacity_lr\":\"0.1\"}");
}

TEST(options_are_judged_together_only_when_they_are_all_that_the_job_has)
{
    check_options(t, "resume 3 --double-buffer", "{\"double_buffer\":\"true\"}");
    check_options(t, "retry 3 --opacity-lr 0.1", "{\"opacity_lr\":\"0.1\"}");
}

TEST(flags_may_come_before_or_after_the_command)
{
    static const char *const lines[] = {"--json --socket list status 12",
                                        "status --socket=list 12 --json"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct parsed p;
        parse(&p, lines[i]);
        CHECK(t, p.ok && strcmp(p.args.command->name, "status") == 0 && p.args.id == 12 &&
                     p.args.given[FLAG_JSON] && strcmp(p.args.given[FLAG_SOCKET], "list") == 0);
        arguments_close(&p.args);
    }
}

TEST(two_dashes_let_a_scene_start_with_a_dash)
{
    struct parsed p;
    parse(&p, "train --output=--d -- --steps");
    CHECK(t, p.ok && strcmp(p.args.operands[0], "--steps") == 0 &&
                 strcmp(p.args.given[FLAG_OUTPUT], "--d") == 0);
    arguments_close(&p.args);
}

TEST(each_mistake_is_named)
{
    static const char *const cases[][2] = {
        {"trian s -o d", "did you mean 'train'?"},
        {"train s -o d --stpes 5", "unknown option --stpes; did you mean --steps?"},
        {"--sokcet p list", "did you mean --socket?"},
        {"train s -o d -steps 5", "did you mean --steps?"},
        {"train s -o d --memory_limit=1G", "did you mean --memory-limit?"},
        {"train s -o d --steps 0", "--steps must be a whole number"},
        {"train s -o d --seed -1", "not '-1'"},
        {"train s -o d --steps", "--steps needs a value"},
        {"train s -o --steps 5", "--output needs a value"},
        {"train s --output=", "--output needs a value"},
        {"train s", "-o DIR"},
        {"train -o d", "needs a scene"},
        {"train my scene -o d", "unexpected argument 'scene'"},
        {"submit s --set steps", "KEY=VALUE"},
        {"submit s --set stpes=1", "did you mean --steps?"},
        {"submit s --private", "submit does not take --private"},
        {"list --steps 5", "list does not take --steps"},
        {"--seed 1 eval m s", "eval does not take --seed"},
        {"eval m s --iterations 5", "eval does not take --iterations"},
        {"list --port 1", "list does not take --port"},
        {"submit s --double-buffer", "needs --parallel replicate"},
        {"resume 3 --steps 0", "--steps must be a whole number"},
        {"train s -o d --device cpu:0", "does not take --device; did you mean --devices?"},
        {"eval m s --devices cpu:0", "did you mean --device?"},
        {"list --json=no", "--json takes no value"},
        {"status 1x", "'1x' is not a job's id"},
        {"status 99999999999999999999", "is not a job's id"},
        {"list --socket p --host h:1", "not both"},
        {"list --host h:port", "is not HOST:PORT"},
        {"list --token-file f", "goes with --host"},
        {"demo --socket p --devices cpu:0", "--devices is for a private daemon"},
        {"demo --host h:1 --private", "--private is for a private daemon"},
        {"wait 1 --tag t", "not both"},
        {"cancel", "needs a job's id"},
        {"rm 1 x", "'x' is not a job's id"},
        {"status 1 2", "unexpected argument '2'"},
        {"submit s --priority 1001", "from -1000 to 1000"},
        {"list --host ssh://-oProxyCommand=x", "is not ssh://"},
        {"list --host ssh://box/it's", "is not ssh://"},
        {"--json", "no command"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct parsed p;
        parse(&p, cases[i][0]);
        CHECK_THAT(t, !p.ok && p.err.code == ERR_USAGE && strstr(p.err.text, cases[i][1]), "%s: %s",
                   cases[i][0], p.ok ? "accepted" : p.err.text);
        arguments_close(&p.args);
    }
}
