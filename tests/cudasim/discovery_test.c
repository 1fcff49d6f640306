/* Every way of naming GPUs, and every reason for which one cannot be used. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cudasim.h"
#include "runtime/device.h"
#include "runtime/memory.h"
#include "tests/support/harness.h"

enum { MIB = 1 << 20, MEMORY_BYTES = 1024 * MIB };

static void start(struct cudasim_machine machine, const char *visible)
{
    if (visible)
        setenv("CUDA_VISIBLE_DEVICES", visible, 1);
    else
        unsetenv("CUDA_VISIBLE_DEVICES");
    cudasim_restart(machine);
}

TEST(every_way_to_name_gpus_gives_devices_with_memory)
{
    const struct {
        const char *names, *visible, *last;
        size_t count;
    } cases[] = {
        {NULL, NULL, "cuda:2", 3},
        {"auto", "2,0", "cuda:1", 2},
        {"auto", "1,x,2", "cuda:0", 1},
        {"cuda", "2", "cuda:0", 1},
        {"cpu:0, cuda:2,cuda:1", NULL, "cuda:1", 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct device_list list;
        struct error err;
        start((struct cudasim_machine){3, CUDART_VERSION, 90, MEMORY_BYTES}, cases[i].visible);
        REQUIRE(t,
                device_list_open(&list, &(struct device_settings){.names = cases[i].names}, &err));
        struct device *last = list.devices[list.count - 1];
        CHECK(t, list.count == cases[i].count && strcmp(device_name(last), cases[i].last) == 0);
        CHECK(t, device_type(last) == DEVICE_CUDA && list.passed_over.code == ERR_NONE);
        CHECK(t, device_memory(last).limit_bytes == MEMORY_BYTES - 256 * MIB);
        device_list_close(&list);
    }
}

TEST(a_memory_limit_holds_only_up_to_what_is_free)
{
    const size_t limits[][2] = {{8 * MIB, 8 * MIB}, {2 * (size_t)MEMORY_BYTES, 44 * MIB}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct device_settings settings = {.memory_limit = limits[i][0],
                                           .allocator = ALLOCATOR_RESERVE};
        struct device_list list;
        struct error err;
        start((struct cudasim_machine){1, CUDART_VERSION, 90, 300 * MIB}, NULL);
        REQUIRE(t, device_list_open(&list, &settings, &err));
        CHECK(t, device_memory(list.devices[0]).cached_bytes == limits[i][1]);
        device_list_close(&list);
    }
}

static void let_others_take(const char *path, const char *mebibytes)
{
    FILE *file = fopen(path, "w");
    if (!file || fputs(mebibytes, file) < 0 || fclose(file) != 0)
        abort();
}

TEST(a_gpu_that_another_program_has_filled_serves_once_that_leaves)
{
    char path[128];
    snprintf(path, sizeof path, "%s/taken", test_folder(t));
    setenv("CUDASIM_TAKEN", path, 1);
    let_others_take(path, "2048 1700"); /* The first has no room even for a context. */
    struct device_list list;
    struct error err;
    start((struct cudasim_machine){2, CUDART_VERSION, 90, 2 * (size_t)MEMORY_BYTES}, NULL);
    REQUIRE(t, device_list_open(&list, &(struct device_settings){0}, &err) && list.count == 2);
    CHECK(t, device_available_bytes(list.devices[0]) == 0);
    CHECK(t, device_available_bytes(list.devices[1]) == (size_t)(2048 - 1700 - 256) * MIB);

    for (size_t i = 0; i < list.count; i++) {
        struct device *device = list.devices[i];
        struct stream *stream = device_stream(device, STREAM_COMPUTE);
        struct account *account;
        struct block *block;
        REQUIRE(t, account_open(device, &account, &err));
        let_others_take(path, "2048 1790");
        CHECK(t, !block_alloc(account, stream, 4 * MIB, &block, &err) && err.code == ERR_MEMORY);
        let_others_take(path, "");
        REQUIRE(t, block_alloc(account, stream, 4 * MIB, &block, &err));
        CHECK(t, device_available_bytes(device) == (size_t)(1024 - 4) * MIB);
        block_free(block, stream);
        let_others_take(path, "2048 2048");
        CHECK(t, device_available_bytes(device) == 4 * MIB); /* The cache. */
        account_close(account);
    }
    unsetenv("CUDASIM_TAKEN");
    device_list_close(&list);
    CHECK(t, cudasim_counts().live_objects == 0);
}

struct obstacle {
    struct cudasim_machine machine;
    const char *says, *visible;
    bool surprising;
    enum cudasim_point point;
    cudaError_t status;
};

static const struct obstacle obstacles[] = {
    {.machine = {0, 0, 90, MEMORY_BYTES}, .says = "no NVIDIA driver is installed"},
    {.machine = {0, CUDART_VERSION, 90, MEMORY_BYTES}, .says = "finds no GPU"},
    {.machine = {1, CUDART_VERSION, 90, MEMORY_BYTES},
     .visible = "",
     .says = "CUDA_VISIBLE_DEVICES is ''"},
    {.machine = {1, 12040, 90, MEMORY_BYTES},
     .says = "supports CUDA 12.4, and this build uses CUDA 13.0",
     .surprising = true},
    {.machine = {1, CUDART_VERSION, 90, 100 * MIB}, .says = "too little", .surprising = true},
    {.machine = {1, CUDART_VERSION, 86, MEMORY_BYTES},
     .status = cudaErrorNoKernelImageForDevice,
     .says = "-Dgpu_targets=sm_86",
     .surprising = true},
    {.machine = {1, CUDART_VERSION, 61, MEMORY_BYTES},
     .status = cudaErrorNoKernelImageForDevice,
     .says = "is sm_61, and gtrain needs sm_75",
     .surprising = true},
    {.machine = {1, CUDART_VERSION, 90, MEMORY_BYTES},
     .point = CUDASIM_HOST_ALLOC,
     .status = cudaErrorDevicesUnavailable,
     .says = "exclusive use",
     .surprising = true},
};

TEST(auto_takes_the_cpu_and_a_named_gpu_is_refused_with_the_same_reason)
{
    for (size_t i = 0; i < 2 * COUNT_OF(obstacles); i++) {
        const struct obstacle *obstacle = &obstacles[i / 2];
        bool named = i % 2;
        struct device_list list;
        struct error err;
        start(obstacle->machine, obstacle->visible);
        cudasim_inject(obstacle->point, 0, obstacle->status);
        REQUIRE(t, device_list_open(&list,
                                    &(struct device_settings){.names = named ? "cuda:0" : "auto"},
                                    &err) != named);
        const char *text = named ? err.text : list.passed_over.text;
        CHECK_THAT(t,
                   strstr(text, obstacle->says) &&
                       strstr(text, named ? "cannot use cuda:0: " : "using the CPU: "),
                   "%s", text);
        CHECK(t, named || (device_type(list.devices[0]) == DEVICE_CPU &&
                           list.surprising == obstacle->surprising));
        device_list_close(&list);
        CHECK(t, cudasim_counts().live_objects == 0);
    }
}

TEST(auto_goes_on_without_a_gpu_that_fails_and_a_number_past_the_last_is_refused)
{
    struct device_list list;
    struct error err;
    start((struct cudasim_machine){2, CUDART_VERSION, 90, MEMORY_BYTES}, NULL);
    REQUIRE(t, !device_list_open(&list, &(struct device_settings){.names = "cuda:0,cuda:2"}, &err));
    CHECK(t, strstr(err.text, "cannot use cuda:2: this machine has 2 GPUs"));

    cudasim_inject(CUDASIM_KERNEL, 0, cudaErrorECCUncorrectable);
    REQUIRE(t, device_list_open(&list, &(struct device_settings){0}, &err));
    CHECK(t, list.count == 1 && strcmp(device_name(list.devices[0]), "cuda:1") == 0);
    CHECK(t,
          list.surprising && strstr(list.passed_over.text, "cannot use cuda:0: it does not start"));
    device_list_close(&list);
}
