#include "config.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/harness.h"

#define LOAD(config, err, ...) load(config, err, (const char *[]){"gtraind", __VA_ARGS__, NULL})

static bool load(struct config *config, struct error *err, const char **argv)
{
    int argc = 0;
    while (argv[argc])
        argc++;
    setenv("XDG_CONFIG_HOME", "/nonexistent", 1);
    return config_load(config, argc, (char **)argv, err);
}

static const char *write_config(struct test *t, char path[PATH_MAX], const char *text, size_t bytes)
{
    snprintf(path, PATH_MAX, "%s/gtraind.conf", test_folder(t));
    FILE *file = fopen(path, "w");
    fwrite(text, 1, bytes, file);
    fclose(file);
    return path;
}

TEST(the_default_is_loopback_on_the_usual_port_with_every_device)
{
    struct config config;
    struct error err;
    REQUIRE(t, LOAD(&config, &err, "--http", "off"));
    CHECK(t, config.listens && !strcmp(config.listen.host, "127.0.0.1"));
    CHECK(t, config.listen.port == 6009 && !strcmp(config.devices, "auto"));
    CHECK(t, !config.policy.sync && !config.memory_limit && config.allocator == ALLOCATOR_GROW);
}

TEST(sizes_and_addresses_are_read_as_people_write_them)
{
    const char *sizes[] = {"1536M", "1536m", "1.5G", "1.5GB", "1.5 GiB", "1610612736"};
    struct config config;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        CHECK_THAT(t,
                   LOAD(&config, &err, "--memory-limit", sizes[i]) &&
                       config.memory_limit == (size_t)1536 << 20,
                   "%s", sizes[i]);
    CHECK(t, LOAD(&config, &err, "--listen=[::1]:7") && !strcmp(config.listen.host, "::1") &&
                 config.listen.port == 7);
    CHECK(t, LOAD(&config, &err, "--listen", "localhost") && config.listen.port == 6009);
}

TEST(a_bad_flag_is_named)
{
    const char *cases[][2] = {
        {"--memory-limit=512", "such as 512M"},
        {"--memory-limit=-1G", "such as 512M"},
        {"--memory-limit=1,5G", "such as 512M"},
        {"--memory-limit=nanM", "such as 512M"},
        {"--listen=6009", "HOST:PORT"},
        {"--listen=a:70000", "HOST:PORT"},
        {"--listen=::1", "HOST:PORT"},
        {"--listen=[::1", "HOST:PORT"},
        {"--allocator=x", "grow|reserve|direct"},
        {"--socket", "needs a value"},
        {"--state-dir=", "needs a value"},
        {"--devics", "did you mean --devices"},
        {"--http=localhost:70000", "--http"},
        {"--viewer-share=0", "--viewer-share"},
        {"--plugin=~x/a.so", "cannot expand"},
        {"--private-fd=999", "not an open"},
        {"--socket-mode=rw", "such as 600"},
        {"--data-roots=/a /b", "with ':' between"},
        {"--data-roots=data", "absolute paths"},
        {"--keep=soon", "a time such as"},
        {"start", "unexpected argument"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config config;
        struct error err = {0};
        CHECK_THAT(t, !LOAD(&config, &err, cases[i][0]) && strstr(err.text, cases[i][1]), "%s: %s",
                   cases[i][0], err.text);
    }
}

TEST(a_file_means_the_same_however_it_was_saved_and_flags_win)
{
    const char *forms[] = {
        "state-dir = my state\nsync = true\nlisten = off\nallocator = direct\n",
        "\xef\xbb\xbf# Windows\r\n[gtraind]\r\n\r\nstate-dir=my state\r\nsync=1\r\nlisten=OFF",
        "State_Dir: \"my state\"\rsync = yes ; why\rlisten = 'off'\r",
        "\xef\xbb\xbf  state-dir = my state # why\n\tsync = on  \n    listen = off\n",
    };
    char path[PATH_MAX], state_dir[PATH_MAX];
    snprintf(state_dir, sizeof state_dir, "%s/my state", test_folder(t));
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct config config;
        struct error err = {0};
        write_config(t, path, forms[i], strlen(forms[i]));
        REQUIRE_THAT(t, LOAD(&config, &err, "--allocator", "reserve", "--config", path), "%zu: %s",
                     i, err.text);
        CHECK_THAT(t, !strcmp(config.state_dir, state_dir), "%zu: %s", i, config.state_dir);
        CHECK(t, config.policy.sync && !config.listens && config.allocator == ALLOCATOR_RESERVE);
    }
}

TEST(a_tilde_is_the_home_folder)
{
    struct config config;
    struct error err;
    setenv("HOME", "/somewhere", 1);
    CHECK(t, LOAD(&config, &err, "--socket=~/s") && !strcmp(config.socket, "/somewhere/s"));
}

TEST(a_fault_in_a_file_is_named_with_its_line)
{
    char path[PATH_MAX], long_line[300];
    snprintf(long_line, sizeof long_line, "\nsocket = /%0250d\n", 0);
    const char *cases[][2] = {
        {"\n# a\nsnyc = 1\n", ":3: unknown key 'snyc'; did you mean 'sync'"},
        {"sync\nbad = 1\n", ":1: a line must be 'key = value'"},
        {"sync = 1\r\nsync = 0\r\n", ":2: 'sync' is set twice"},
        {"[other]\nsync = 1\n", ":2: 'sync' is under [other]"},
        {"socket = \"/a #b\"\n", ":1: the quote"},
        {"socket = $HOME/s\n", ":1: variables are not expanded"},
        {"devices =\n", ":1: --devices needs a value"},
        {"config = other\n", ":1: 'config' works only as a flag"},
        {"socket =\xc2\xa0/s\n", ":1: the line has a no-break space"},
        {long_line, ":2: the line is over 190 bytes"},
    };
    struct config config;
    struct error err = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_config(t, path, cases[i][0], strlen(cases[i][0]));
        CHECK_THAT(t, !LOAD(&config, &err, "--config", path) && strstr(err.text, cases[i][1]),
                   "%zu: %s", i, err.text);
    }
    write_config(t, path, "\xff\xfes\0y\0", 6);
    CHECK(t, !LOAD(&config, &err, "--config", path) && strstr(err.text, "UTF-16"));
    CHECK(t, !LOAD(&config, &err, "--config", test_folder(t)) && strstr(err.text, "directory"));
}

TEST(a_reload_takes_only_what_may_change)
{
    struct config config, fresh;
    struct error err;
    REQUIRE(t, LOAD(&config, &err, "--devices=cpu:0", "--keep=off"));
    REQUIRE(t, LOAD(&fresh, &err, "--devices=cpu:0", "--data-roots", "/a b, /c:/d/"));
    CHECK(t, !config_adopt(&config, &fresh) && config.policy.keep_seconds == 30 * 86400);
    CHECK(t, !strcmp(config.policy.data_roots, "/a b:/c:/d/"));
    REQUIRE(t, LOAD(&fresh, &err, "--devices=cpu:1"));
    const struct config_key *fixed = config_adopt(&config, &fresh);
    CHECK(t, fixed && !strcmp(fixed->name, "devices") && !strcmp(config.devices, "cpu:0"));
}
