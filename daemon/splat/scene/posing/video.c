#include "splat/scene/posing/video.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/scene/posing/child.h"
#include "splat/scene/posing/frame_picker.h"

/* ffmpeg reads the file that we opened, and only as a container that cannot name other files. */
#define FFMPEG_READING                                                                             \
    "ffmpeg", "-hide_banner", "-nostdin", "-nostats", "-protocol_whitelist", "file",               \
        "-format_whitelist", "mov,matroska,avi,mpegts,mpeg", "-i", "file:/dev/stdin"

/* Even timestamps, so that a variable rate neither drops nor repeats a frame; square pixels. */
#define FILTERS                                                                                    \
    "settb=1/25,setpts=N,scale=flags=bicubic+accurate_rnd+full_chroma_int"                         \
    ":w='2*round(iw*sar*min(1,1920/max(iw*sar,ih))/2)':h='2*round(ih*min(1,1920/max(iw*sar,ih))/"  \
    "2)'"
#define HDR_FILTERS                                                                                \
    FILTERS ",zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,tonemap=mobius:desat=0,"     \
            "zscale=t=bt709"

struct facts {
    double seconds, frames_per_second;
    bool has_video, is_hdr;
};

static void on_description(void *context, const char *line)
{
    struct facts *facts = context;
    const char *at = strstr(line, "  Duration: ");
    for (at = at ? strchr(at, ':') : NULL; at && *at == ':';) { /* Hours, minutes and seconds. */
        char *end;
        facts->seconds = 60 * facts->seconds + strtod(at + 1, &end);
        at = end;
    }
    if (facts->has_video || !strstr(line, "Stream #") || !strstr(line, ": Video: "))
        return;
    facts->has_video = true;
    facts->is_hdr = strstr(line, "smpte2084") || strstr(line, "arib-std-b67");
    if ((at = strstr(line, " fps")) && (at = memrchr(line, ' ', (size_t)(at - line))))
        facts->frames_per_second = strtod(at, NULL);
}

/* With no output named, ffmpeg describes its input and fails. */
static bool describe(struct child child, struct facts *facts, struct error *err)
{
    child.on_line = on_description;
    child.context = facts;
    if (!child_run(&child, (const char *const[]){FFMPEG_READING, NULL}, err) &&
        err->code != ERR_INPUT)
        return false;
    return facts->has_video ||
           error_set(err, ERR_INPUT,
                     "ffmpeg finds no video in the file; it may be truncated or damaged (%s)",
                     child.last_line);
}

/* "P6\nWIDTH HEIGHT\n255\n". Leaves the width 0 at the end of the frames. */
static bool read_frame_header(struct child *child, int *width, int *height, struct error *err)
{
    char text[32] = "", *end;
    size_t got = 1;
    for (size_t length = 0, lines = 0; got && lines < 3 && length + 1 < sizeof text; length++) {
        if (!child_read(child, &text[length], 1, &got, err))
            return false;
        lines += text[length] == '\n';
    }
    long across = strtol(text + 2, &end, 10), down = strtol(end, NULL, 10);
    if (got && (MIN(across, down) < 1 || MAX(across, down) > 2048))
        return error_set(err, ERR_INPUT, "ffmpeg gave something other than frames");
    *width = got ? (int)across : 0;
    *height = (int)down;
    return true;
}

static bool read_frames(struct child *child, const struct facts *facts, struct frame_picker *picker,
                        struct error *err)
{
    if (!read_frame_header(child, &picker->width, &picker->height, err))
        return false;
    int width = picker->width, height = picker->height;
    size_t bytes = 3 * (size_t)width * height, got;
    double expected = facts->seconds * facts->frames_per_second;
    uint8_t *rgb = malloc(bytes + 1);
    bool ok = rgb || error_set(err, ERR_MEMORY, "no memory for a frame");
    while (ok && width) {
        job_show_activity(child->host, "choosing frames",
                          expected > 0 ? fmin((double)picker->frame_count / expected, 1) : NAN);
        ok = ((width == picker->width && height == picker->height) ||
              error_set(err, ERR_INPUT, "the video changes its size")) &&
             child_read(child, rgb, bytes, &got, err) &&
             (got < bytes || frame_picker_offer(picker, rgb, err)) &&
             read_frame_header(child, &width, &height, err);
    }
    free(rgb);
    return ok;
}

bool video_extract(const struct source_file *file, const struct job_host *host,
                   const struct product *product, struct name_list *names, struct error *err)
{
    struct child child = {.host = host, .package = "ffmpeg", .input = fileno(file->stream)};
    struct facts facts = {0};
    if (!describe(child, &facts, err))
        return false;
    const char *filters = facts.is_hdr ? HDR_FILTERS : FILTERS;
    const char *const arguments[] = {
        FFMPEG_READING, "-v",    "error", "-map", "0:V:0", "-vf",        filters,  "-r", "25",
        "-pix_fmt",     "rgb24", "-c:v",  "ppm",  "-f",    "image2pipe", "pipe:1", NULL};
    struct frame_picker picker = {.product = product};
    child.yields_data = true;
    bool ok = child_start(&child, arguments, err) &&
              child_finish(&child, read_frames(&child, &facts, &picker, err), err) &&
              frame_picker_finish(&picker, names, err);
    frame_picker_free(&picker);
    if (ok && names->count < LEAST_PHOTOS)
        return error_set(err, ERR_INPUT,
                         "only %zu of the video's %zu frames are sharp and differ from each other; "
                         "the camera must move around the subject",
                         names->count, picker.frame_count);
    if (ok)
        job_log(host, LOG_INFO, "chose %zu of the video's %zu frames, at %dx%d%s", names->count,
                picker.frame_count, picker.width, picker.height,
                facts.is_hdr ? ", and mapped their HDR tones to ordinary ones" : "");
    return ok;
}
