/* Opens the daemon's parts in order, runs the loop, and closes them in reverse. */
#include "daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "config.h"
#include "grace.h"
#include "proto/json.h"
#include "runtime/lockstep.h"
#include "supervisor.h"

enum { EXIT_USAGE = 2 };

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct daemon {
    int argc;
    char **argv;
    struct config config;
    struct plugins *plugins;
    struct passed_sockets passed;
    struct daemon_paths paths;

    uv_loop_t loop;
    bool has_loop;
    /* A handle's .data is set once it needs closing. */
    uv_signal_t signals[COUNT_OF(stop_signals)];
    uv_poll_t client; /* A private daemon's. */
    uv_async_t health;
    struct supervisor supervisor;
    struct grace grace;
    bool restarts;

    struct store store;
    int log_fd;
    struct logger *logger;
    struct token token;
    struct device_list devices;
    struct engine *engine;
    struct queue *queue;
    struct service service;
    struct listener *listener;
};

static bool is_private(const struct daemon *daemon) { return daemon->config.private_fd >= 0; }

static void prepare_process(void)
{
    /* A socket must never become descriptor 0, 1 or 2. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            break;
    /* A peer that is gone, or a limit on file size, is an error to report. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Requests wait in libuv's pool for commits and checkpoints, and must not hold up the rest. */
    setenv("UV_THREADPOOL_SIZE", "16", 0);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void restart(struct daemon *daemon)
{
    struct error err;
    if (is_private(daemon))
        _exit(DAEMON_EXIT_RESTART);
    supervisor_restart(daemon->argv, &daemon->passed, &err);
    dprintf(STDERR_FILENO, "gtraind: %s\n", err.text);
    _exit(EXIT_FAILURE);
}

/* A step that never ends, a stuck disk or an unread log holds up the stop. */
static void on_grace_over(void *context)
{
    struct daemon *daemon = context;
    if (!daemon->restarts)
        _exit(EXIT_SUCCESS);
    sigset_t none; /* The new process would inherit this thread's blocked signals. */
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    restart(daemon);
}

/* The sockets close at once, and the exit follows the jobs' checkpoints. */
static void daemon_stop(struct daemon *daemon, const char *reason)
{
    if (!daemon->listener)
        return;
    grace_open(&daemon->grace, daemon->config.stop_timeout_seconds, on_grace_over, daemon);
    logger_print(daemon->logger, LOG_INFO, "%s: %s", daemon->restarts ? "restarting" : "stopping",
                 reason);
    supervisor_close(&daemon->supervisor, daemon->restarts);
    queue_stop(daemon->queue);
    if (daemon->restarts)
        listener_announce_restart(daemon->listener);
    listener_close(daemon->listener);
    daemon->listener = NULL;
    uv_stop(&daemon->loop);
}

static void on_health(uv_async_t *handle)
{
    struct daemon *daemon = handle->data;
    if (!daemon->listener)
        return;
    struct queue_health health = queue_health(daemon->queue);
    supervisor_report(&daemon->supervisor, &health);
    daemon->restarts = health.needs_restart;
    if (daemon->restarts)
        daemon_stop(daemon, "a GPU can do no more work in this process");
}

static void on_health_elsewhere(void *daemon) { uv_async_send(&((struct daemon *)daemon)->health); }

static void reload(struct daemon *daemon)
{
    struct config fresh;
    struct error err;
    if (!config_load(&fresh, daemon->argc, daemon->argv, &err)) {
        logger_print(daemon->logger, LOG_ERROR, "the settings stay as they were: %s", err.text);
        return;
    }
    const struct config_key *fixed = config_adopt(&daemon->config, &fresh);
    queue_set_policy(daemon->queue, &daemon->config.policy);
    if (fixed)
        logger_print(daemon->logger, LOG_WARNING, "'%s' changes only at a restart", fixed->name);
    logger_print(daemon->logger, LOG_INFO, "reloaded the settings");
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    if (number == SIGHUP && !is_private(daemon) && daemon->listener)
        reload(daemon);
    else
        daemon_stop(daemon, number == SIGINT ? "SIGINT" : number == SIGTERM ? "SIGTERM" : "SIGHUP");
}

static void on_client_readable(uv_poll_t *handle, int status, int events)
{
    (void)events;
    struct daemon *daemon = handle->data;
    char unwanted[256];
    ssize_t bytes = status < 0 ? 0 : read(daemon->config.private_fd, unwanted, sizeof unwanted);
    if (bytes == 0 || (bytes < 0 && errno != EAGAIN && errno != EINTR))
        daemon_stop(daemon, "its client has gone");
}

static int watch_signal(struct daemon *daemon, uv_signal_t *handle, int number)
{
    struct sigaction inherited;
    if (number == SIGHUP && is_private(daemon) && sigaction(number, NULL, &inherited) == 0 &&
        inherited.sa_handler == SIG_IGN)
        return 0; /* Under nohup. */
    int rc = uv_signal_init(&daemon->loop, handle);
    if (rc != 0)
        return rc;
    handle->data = daemon;
    return uv_signal_start(handle, on_signal, number);
}

/* First of all, so that a signal during the start is heard once the loop runs. */
static bool open_loop(struct daemon *daemon, struct error *err)
{
    int rc = uv_loop_init(&daemon->loop);
    daemon->has_loop = rc == 0;
    if (rc == 0)
        rc = uv_async_init(&daemon->loop, &daemon->health, on_health);
    daemon->health.data = rc == 0 ? daemon : NULL;
    for (size_t i = 0; rc == 0 && i < COUNT_OF(stop_signals); i++)
        rc = watch_signal(daemon, &daemon->signals[i], stop_signals[i]);
    if (rc != 0)
        return error_set(err, ERR_IO, "cannot start the event loop: %s", uv_strerror(rc));
    if (!is_private(daemon))
        return true;
    rc = uv_poll_init(&daemon->loop, &daemon->client, daemon->config.private_fd);
    if (rc == 0) {
        daemon->client.data = daemon;
        rc = uv_poll_start(&daemon->client, UV_READABLE, on_client_readable);
    }
    return rc == 0 || error_set(err, ERR_USAGE, "--private-fd %d is not a socket: %s",
                                daemon->config.private_fd, uv_strerror(rc));
}

/* A private daemon leaves the terminal to its client. */
static bool open_log(struct daemon *daemon, struct error *err)
{
    char path[PATH_MAX];
    if (!is_private(daemon))
        return logger_open(STDERR_FILENO, &daemon->logger, err);
    if (!path_format(path, err, "%s/daemon.log", daemon->paths.state_dir))
        return false;
    daemon->log_fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (daemon->log_fd < 0)
        return error_set(err, ERR_IO, "cannot write %s: %s", path, strerror(errno));
    return logger_open(daemon->log_fd, &daemon->logger, err);
}

static void log_ready(struct daemon *daemon)
{
    const struct device_list *list = &daemon->devices;
    const char *held = queue_health(daemon->queue).held;
    if (held)
        logger_print(daemon->logger, LOG_ERROR, "jobs wait for %s", held);
    else if (list->passed_over.code != ERR_NONE)
        logger_print(daemon->logger, list->surprising ? LOG_WARNING : LOG_INFO, "%s",
                     list->passed_over.text);
    for (size_t i = 0; i < list->count; i++)
        logger_print(daemon->logger, LOG_INFO, "%s", device_describe(list->devices[i]).text);
    if (daemon->config.file[0])
        logger_print(daemon->logger, LOG_INFO, "read the settings in %s", daemon->config.file);
    for (size_t i = 0; plugins_label(daemon->plugins, i); i++)
        logger_print(daemon->logger, LOG_INFO, "plugin %s", plugins_label(daemon->plugins, i));
    logger_print(daemon->logger, LOG_INFO, "gtraind %s is ready, with its state in %s",
                 GTRAIN_VERSION, daemon->paths.state_dir);
}

static const char *chosen(const char *path) { return path[0] ? path : NULL; }

static struct device_settings devices_of(const struct config *config)
{
    return (struct device_settings){
        .names = config->devices,
        .memory_limit = config->memory_limit,
        .allocator = config->allocator,
    };
}

static bool daemon_open(struct daemon *daemon, struct error *err)
{
    const struct config *config = &daemon->config;
    const struct device_settings devices = devices_of(config);
    if (!supervisor_take_sockets(&daemon->passed, err) || !open_loop(daemon, err) ||
        !daemon_paths_resolve(&daemon->paths, chosen(config->state_dir), chosen(config->socket),
                              err) ||
        !device_list_open(&daemon->devices, &devices, err) ||
        !engine_open(&daemon->devices, &daemon->engine, err) ||
        !store_open(&daemon->store, daemon->paths.state_dir, err) || !open_log(daemon, err) ||
        !token_load(&daemon->token, daemon->paths.token, err))
        return false;
    const struct queue_settings queue = {
        .kinds = plugins_kinds(daemon->plugins),
        .devices = &daemon->devices,
        .engine = daemon->engine,
        .store = &daemon->store,
        .logger = daemon->logger,
        .policy = config->policy,
        .is_private = is_private(daemon),
        .on_health = on_health_elsewhere,
        .health_context = daemon,
    };
    if (!queue_open(&queue, &daemon->queue, err))
        return false;
    daemon->service = (struct service){
        .loop = &daemon->loop,
        .queue = daemon->queue,
        .store = &daemon->store,
        .token = &daemon->token,
        .is_supervised = supervisor_is_present(&daemon->passed),
        .logger = daemon->logger,
    };
    const struct listener_settings listener = {
        .socket_path = daemon->paths.socket,
        .tcp = config->listens ? &config->listen : NULL,
        .any_port_if_busy = is_private(daemon),
        .http = config->serves_http ? &config->http : NULL,
        .any_http_port_if_busy = config->http_is_auto,
        .http_names = config->http_names,
        .has_data_roots = config->policy.data_roots[0],
        .socket_mode = config->socket_mode,
        .passed = daemon->passed,
        .service = &daemon->service,
        .limits = LISTENER_DEFAULT_LIMITS,
    };
    return listener_open(&listener, &daemon->listener, err);
}

static void close_loop(struct daemon *daemon)
{
    /* Closing its handle makes a signal fatal again, and a second one must not cost a checkpoint.
     */
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        if (daemon->signals[i].data) {
            uv_close((uv_handle_t *)&daemon->signals[i], NULL);
            if (!daemon->restarts || stop_signals[i] == SIGHUP) /* A stop must end a restart. */
                signal(stop_signals[i], SIG_IGN);
        }
    }
    if (daemon->health.data)
        uv_close((uv_handle_t *)&daemon->health, NULL);
    if (daemon->client.data)
        uv_close((uv_handle_t *)&daemon->client, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
}

/* Also accepts a half-open daemon. Its listener is closed already. */
static void daemon_close(struct daemon *daemon)
{
    if (daemon->queue)
        queue_stop(daemon->queue);
    if (daemon->has_loop)
        close_loop(daemon);
    queue_close(daemon->queue);
    logger_close(daemon->logger);
    if (daemon->log_fd >= 0)
        close(daemon->log_fd);
    if (daemon->restarts) /* Nothing is gained by closing a GPU in that state. */
        restart(daemon);
    engine_close(daemon->engine);
    device_list_close(&daemon->devices);
    store_close(&daemon->store);
    grace_close(&daemon->grace);
}

static int report_failure(const struct daemon *daemon, struct error *err, int status)
{
    text_make_printable(err->text);
    if (!is_private(daemon) || dprintf(daemon->config.private_fd, "error: %s\n", err->text) < 0)
        fprintf(stderr, "gtraind: %s\n", err->text);
    return status;
}

static int exit_status(const struct error *err)
{
    return err->code == ERR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
}

static int print_kinds(const struct daemon *daemon)
{
    char *text = json_print(kinds_describe(plugins_kinds(daemon->plugins)));
    int fd = is_private(daemon) ? daemon->config.private_fd : STDOUT_FILENO;
    bool printed = text && dprintf(fd, "%s\n", text) > 0;
    cJSON_free(text);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int serve(struct daemon *daemon)
{
    const struct device_settings devices = devices_of(&daemon->config);
    struct error err;
    int status;
    if (!lockstep_join(plugins_kinds(daemon->plugins), &devices, &status))
        return status;
    bool started = daemon_open(daemon, &err);
    if (started) {
        log_ready(daemon);
        queue_start(daemon->queue);
        supervisor_open(&daemon->supervisor, &daemon->loop, daemon->queue);
        if (is_private(daemon))
            dprintf(daemon->config.private_fd, "ready\n"); /* If this fails, the poll says so. */
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
    }
    daemon_close(daemon);
    return started ? EXIT_SUCCESS : report_failure(daemon, &err, exit_status(&err));
}

int daemon_main(int argc, char **argv, const struct job_kind *const *kinds,
                self_test_function *self_test)
{
    struct daemon daemon = {.argc = argc, .argv = argv, .log_fd = -1};
    struct error err;
    prepare_process();
    if (!config_load(&daemon.config, argc, argv, &err))
        return report_failure(&daemon, &err, EXIT_USAGE);
    if (daemon.config.wants_help) {
        config_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (daemon.config.wants_version) {
        puts("gtraind " GTRAIN_VERSION);
        return EXIT_SUCCESS;
    }
    const struct device_settings devices = devices_of(&daemon.config);
    if (daemon.config.wants_self_test) {
        bool passed = self_test ? self_test(&devices, (int)daemon.config.self_test_scale, &err)
                                : error_set(&err, ERR_USAGE, "this daemon has no self-test");
        return passed ? EXIT_SUCCESS : report_failure(&daemon, &err, exit_status(&err));
    }
    if (!plugins_open(&daemon.config.plugins, kinds, &daemon.plugins, &err))
        return report_failure(&daemon, &err, EXIT_FAILURE);
    int status = daemon.config.wants_kinds ? print_kinds(&daemon) : serve(&daemon);
    plugins_close(daemon.plugins);
    return status;
}
