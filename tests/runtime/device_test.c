#include <stdlib.h>
#include <string.h>

#include "runtime/device.h"
#include "runtime/machine.h"
#include "runtime/memory.h"
#include "runtime/team.h"
#include "tests/support/harness.h"

TEST(every_way_to_choose_a_device_gives_one_with_working_memory)
{
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    const char *const lists[] = {NULL, "auto", " auto ", "cpu", "cpu:0"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct device_list list;
        struct error err;
        REQUIRE(t, device_list_open(&list, &(struct device_settings){.names = lists[i]}, &err));
        struct device *device = list.devices[0];
        CHECK(t, list.count == 1 && device_type(device) == DEVICE_CPU);
        CHECK(t, strcmp(device_name(device), "cpu:0") == 0 && device_model(device)[0]);
        CHECK(t, device_threads(device) == cores_available());
        size_t limit = device_memory(device).limit_bytes;
        CHECK(t, limit > memory_available_bytes() / 2 && limit < memory_available_bytes());

        struct stream *stream = device_stream(device, STREAM_COPY);
        struct account *account;
        struct block *block;
        char text[7];
        REQUIRE(t, account_open(device, &account, &err));
        REQUIRE(t, block_alloc(account, stream, sizeof text, &block, &err));
        CHECK(t, stream_upload(stream, block_data(block), "splats", sizeof text, &err));
        CHECK(t, stream_zero(stream, (char *)block_data(block) + 5, 1, &err));
        CHECK(t, stream_download(stream, text, block_data(block), sizeof text, &err));
        CHECK(t, strcmp(text, "splat") == 0);
        account_close(account);
        device_list_close(&list);
    }
}

TEST(several_cpu_devices_split_the_cores_and_the_memory)
{
    struct device_settings settings = {.names = "cpu:2, cpu:0,cpu:7", .cpu_threads = 5};
    struct device_list list;
    struct error err;
    REQUIRE(t, device_list_open(&list, &settings, &err) && list.count == 3);
    const char *const names[] = {"cpu:2", "cpu:0", "cpu:7"};
    const unsigned threads[] = {2, 2, 1};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        CHECK(t, strcmp(device_name(list.devices[i]), names[i]) == 0);
        CHECK(t,
              team_size(stream_team(device_stream(list.devices[i], STREAM_COMPUTE))) == threads[i]);
        CHECK(t, device_memory(list.devices[i]).limit_bytes <= memory_available_bytes() / 3);
    }
    device_list_close(&list);

    settings.cpu_threads = 1;
    settings.memory_limit = 1 << 20;
    REQUIRE(t, device_list_open(&list, &settings, &err));
    CHECK(t, device_threads(list.devices[2]) == 1);
    CHECK(t, device_memory(list.devices[2]).limit_bytes == 1 << 20);
    device_list_close(&list);
}

TEST(a_bad_device_list_is_refused_with_the_cause)
{
    const struct {
        const char *names, *says;
        enum error_code code;
    } cases[] = {
        {"cuda:63", "cannot use cuda:63: ", ERR_DEVICE},
        {"cpu:0,cuda:63", "cannot use cuda:63: ", ERR_DEVICE},
        {"cuda,cpu,cuda:0", "cuda:0 twice", ERR_USAGE},
        {"cpu:1,cpu:01", "cpu:1 twice", ERR_USAGE},
        {"gpu:0", "'gpu:0' is not a device", ERR_USAGE},
        {"cpu:", "'cpu:' is not", ERR_USAGE},
        {"cpu:-1", "'cpu:-1' is not", ERR_USAGE},
        {"cpu:1x", "'cpu:1x' is not", ERR_USAGE},
        {"cpu:64", "below 64", ERR_USAGE},
        {"cpu:99999999999999999999", "below 64", ERR_USAGE},
        {"cpu:0,", "'' is not", ERR_USAGE},
        {"", "'' is not", ERR_USAGE},
        {"auto,cpu:0", "auto alone", ERR_USAGE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct device_list list;
        struct error err;
        REQUIRE(t,
                !device_list_open(&list, &(struct device_settings){.names = cases[i].names}, &err));
        CHECK_THAT(t, err.code == cases[i].code && strstr(err.text, cases[i].says), "'%s' gave: %s",
                   cases[i].names, err.text);
        CHECK(t, list.count == 0);
    }
}

TEST(an_arena_that_the_system_refuses_fails_the_start)
{
    struct device_settings settings = {
        .names = "cpu:3", .memory_limit = SIZE_MAX / 4, .allocator = ALLOCATOR_RESERVE};
    struct device_list list;
    struct error err;
    REQUIRE(t, !device_list_open(&list, &settings, &err));
    CHECK(t, err.code == ERR_MEMORY && strstr(err.text, "cpu:3: cannot reserve"));
}
