#include "client/ctl/progress.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/ctl/format.h"
#include "client/ctl/print.h"
#include "client/lib/fields.h"

/* The cursor rests at the start of the bar. From there this erases all of it, even after a window
 * has narrowed and wrapped it, and the ^C that a terminal echoes cannot wrap the line. */
#define ERASE_BELOW "\033[J"

enum {
    MIN_BAR_COLUMNS = 8,
    MAX_BAR_COLUMNS = 40,
    PLAIN_MIN_SECONDS = 1,
    PLAIN_MAX_SECONDS = 60,
};

enum figure { STEP, LOSS, GAUSSIANS, SPEED, TIME_LEFT, FIGURE_COUNT };

/* ASCII, so that bytes are columns. A figure that is not known is empty. */
struct figures {
    char text[FIGURE_COUNT][48];
};

static double fraction_done(const cJSON *job)
{
    double fraction = json_number(job, "step") / json_number(job, "steps");
    return fraction > 0 ? MIN(fraction, 1) : 0;
}

/* `padded` keeps the step as wide as its last value, so that the line holds still. */
static struct figures figures_of(const cJSON *job, bool padded)
{
    struct figures f = {0};
    const size_t room = sizeof f.text[0];
    const cJSON *metrics = json_get(job, "metrics");
    double steps = json_number(job, "steps");
    double loss = json_number(metrics, "loss");
    double gaussians = json_number(metrics, "gaussians");
    double speed = json_number(job, "steps_per_second");
    double left = json_number(job, "remaining_seconds");
    int digits = padded ? snprintf(NULL, 0, "%.0f", steps) : 0;
    snprintf(f.text[STEP], room, "%*.0f/%.0f", digits, json_number(job, "step"), steps);
    if (isfinite(loss))
        snprintf(f.text[LOSS], room, fabs(loss) < 10 ? "loss %.4f" : "loss %.4g", loss);
    if (isfinite(gaussians))
        snprintf(f.text[GAUSSIANS], room, "%s Gaussians", format_count(gaussians).text);
    if (speed > 0)
        snprintf(f.text[SPEED], room, "%s steps/s", format_rate(speed).text);
    if (isfinite(left))
        snprintf(f.text[TIME_LEFT], room, "%s left", format_duration(left).text);
    return f;
}

static void append(char line[PROGRESS_LINE_BYTES], const char *text)
{
    size_t used = strlen(line), added = MIN(strlen(text), PROGRESS_LINE_BYTES - 1 - used);
    memcpy(line + used, text, added);
    line[used + added] = '\0';
}

/* Returns the columns that they take. */
static int figures_join(const struct figures *f, const char *gap, char line[PROGRESS_LINE_BYTES])
{
    line[0] = '\0';
    for (int i = 0; i < FIGURE_COUNT; i++) {
        if (line[0] && f->text[i][0])
            append(line, gap);
        append(line, f->text[i]);
    }
    return (int)strlen(line);
}

static void append_bar(char line[PROGRESS_LINE_BYTES], double fraction, int columns,
                       struct progress_style style)
{
    int filled = (int)(fraction * columns);
    append(line, style.colour ? "\033[36m" : "");
    for (int i = 0; i < filled; i++)
        append(line, style.unicode ? "━" : "#");
    append(line, style.colour ? "\033[0;2m" : "");
    for (int i = filled; i < columns; i++)
        append(line, style.unicode ? "─" : "-");
    append(line, style.colour ? "\033[0m " : " ");
}

static bool is_at_stage(const cJSON *job, const char *stage)
{
    return strcmp(gtrain_text(job, "stage"), stage) == 0;
}

/* NULL while the job is taking steps. */
static const char *describe_pause(const cJSON *job)
{
    if (is_at_stage(job, "saving"))
        return "saving the results";
    if (gtrain_job_is(job, JOB_PAUSED))
        return "paused";
    if (is_at_stage(job, "loading"))
        return "loading";
    if (json_number(job, "step") > 0 && !is_at_stage(job, "waiting"))
        return NULL;
    return is_at_stage(job, "training") ? "starting" : "waiting for a device";
}

/* Whatever is not ASCII becomes '?', so that bytes are columns. */
static void compose_task(const char *text, double fraction, int columns,
                         struct progress_style style, char line[PROGRESS_LINE_BYTES])
{
    char plain[PROGRESS_LINE_BYTES];
    snprintf(plain, (size_t)columns + 1, "%s", text);
    for (char *at = plain; *at; at++)
        *at = (char)(*at >= ' ' && *at <= '~' ? *at : '?');
    int room = columns - 1 - (int)strlen(plain);
    line[0] = '\0';
    if (fraction >= 0 && room >= MIN_BAR_COLUMNS)
        append_bar(line, MIN(fraction, 1), MIN(room / 8 * 8, MAX_BAR_COLUMNS), style);
    append(line, plain);
}

void progress_compose_bar(const cJSON *job, int columns, struct progress_style style,
                          char line[PROGRESS_LINE_BYTES])
{
    static const enum figure first_to_go[] = {SPEED, GAUSSIANS, LOSS, TIME_LEFT};
    line[0] = '\0';
    columns = CLAMP(columns, 0, PROGRESS_LINE_BYTES - 1);
    const char *pause = describe_pause(job);
    if (pause) {
        const char *activity = json_text(job, "activity");
        compose_task(activity ? activity : pause, json_number(job, "activity_fraction"), columns,
                     style, line);
        return;
    }
    struct figures f = figures_of(job, true);
    char text[PROGRESS_LINE_BYTES];
    int room = columns - 1 - figures_join(&f, "  ", text);
    for (size_t i = 0; i < COUNT_OF(first_to_go) && room < MIN_BAR_COLUMNS; i++) {
        f.text[first_to_go[i]][0] = '\0';
        room = columns - 1 - figures_join(&f, "  ", text);
    }
    /* In strides, so that a figure gaining a digit seldom moves the bar's end. */
    if (room >= MIN_BAR_COLUMNS)
        append_bar(line, fraction_done(job), MIN(room / 8 * 8, MAX_BAR_COLUMNS), style);
    text[columns] = '\0';
    append(line, text);
}

static bool locale_is_utf8(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", (locale_t)0);
    if (!locale)
        return false;
    bool utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return utf8;
}

void progress_open(struct progress *progress, FILE *out)
{
    const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    *progress = (struct progress){
        .out = out,
        .terminal = isatty(fileno(out)) && !(term && strcmp(term, "dumb") == 0),
        .style = {.unicode = locale_is_utf8(), .colour = !no_colour || !no_colour[0]},
        .tenths_shown = -1,
        .shown_at_seconds = -INFINITY,
    };
}

static int usable_columns(const struct progress *progress)
{
    struct winsize size = {0};
    int columns = ioctl(fileno(progress->out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
    return MIN(columns ? columns : 80, PROGRESS_LINE_BYTES / 2) - 1;
}

static void draw_bar(const struct progress *progress)
{
    fprintf(progress->out, "\r%s" ERASE_BELOW "\r", progress->bar);
}

/* A line for each tenth of the work, with fewer if it is quick and more if it is slow. */
static bool take_plain_turn(struct progress *progress, double fraction)
{
    int tenths = (int)(10 * fraction);
    double now = clock_seconds(), quiet = now - progress->shown_at_seconds;
    if (quiet < (tenths > progress->tenths_shown ? PLAIN_MIN_SECONDS : PLAIN_MAX_SECONDS))
        return false;
    progress->tenths_shown = tenths;
    progress->shown_at_seconds = now;
    return true;
}

/* Posing can take hours, so a log must show that it moves. */
static void print_plain_activity(struct progress *progress, const char *activity, double fraction)
{
    bool is_new = strncmp(activity, progress->activity, sizeof progress->activity - 1) != 0;
    int tenths = fraction > 0 ? (int)(10 * MIN(fraction, 1)) : 0;
    double now = clock_seconds();
    snprintf(progress->activity, sizeof progress->activity, "%s", activity);
    if (!activity[0] || (!is_new && (tenths <= progress->activity_tenths ||
                                     now - progress->activity_at_seconds < PLAIN_MIN_SECONDS)))
        return;
    if (is_new)
        print_line(progress->out, "%s", activity);
    else
        print_line(progress->out, "%s, %d%%", activity, 10 * tenths);
    progress->activity_tenths = tenths;
    progress->activity_at_seconds = now;
}

static void print_plain(struct progress *progress, const cJSON *job)
{
    print_plain_activity(progress, gtrain_text(job, "activity"),
                         json_number(job, "activity_fraction"));
    if (describe_pause(job) || !take_plain_turn(progress, fraction_done(job)))
        return;
    struct figures f = figures_of(job, false);
    char text[PROGRESS_LINE_BYTES];
    figures_join(&f, ", ", text);
    print_line(progress->out, "step %s", text);
}

void progress_update(struct progress *progress, const cJSON *job)
{
    if (!progress->terminal) {
        print_plain(progress, job);
        return;
    }
    progress_compose_bar(job, usable_columns(progress), progress->style, progress->bar);
    draw_bar(progress);
}

void progress_update_task(struct progress *progress, const char *text, double fraction)
{
    if (progress->terminal) {
        compose_task(text, fraction, usable_columns(progress), progress->style, progress->bar);
        draw_bar(progress);
    } else if (take_plain_turn(progress, fraction)) {
        print_line(progress->out, "%s", text);
    }
}

static void erase_bar(const struct progress *progress)
{
    if (progress->bar[0])
        fputs("\r" ERASE_BELOW, progress->out);
}

void progress_log(struct progress *progress, const cJSON *line)
{
    const char *level = gtrain_text(line, "level"), *text = gtrain_text(line, "text");
    erase_bar(progress);
    if (strcmp(level, "info") == 0)
        print_line(progress->out, "%s", text);
    else
        print_line(progress->out, "%s: %s", level, text);
    if (progress->bar[0])
        fprintf(progress->out, "%s\r", progress->bar);
}

void progress_close(struct progress *progress)
{
    erase_bar(progress);
    progress->bar[0] = '\0';
}
