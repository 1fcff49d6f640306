#include "splat/export/preview.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/spread.h"
#include "splat/scene/photo.h"
#include "splat/scene/picture.h"

enum { PAIR_GAP_PX = 4, MARGIN_PX = 16, SHEET_GREY = 28 };

struct size {
    int width, height;
};

struct sheet {
    int width, height;
    uint8_t *rgb;
};

static struct size shown_size(const struct photo *photo)
{
    int side = MAX(MAX(photo->width, photo->height), PREVIEW_MAX_SIDE);
    return (struct size){MAX((photo->width * PREVIEW_MAX_SIDE + side / 2) / side, 1),
                         MAX((photo->height * PREVIEW_MAX_SIDE + side / 2) / side, 1)};
}

static void interleave(const uint8_t *red, const uint8_t *green, const uint8_t *blue, size_t count,
                       uint8_t *restrict rgb)
{
    for (size_t i = 0; i < count; i++, rgb += 3) {
        rgb[0] = red[i];
        rgb[1] = green[i];
        rgb[2] = blue[i];
    }
}

static void composite(struct sheet *sheet, int left, int top, const struct photo *photo,
                      const float background[3])
{
    size_t width = (size_t)photo->width;
    for (int y = 0; y < photo->height; y++) {
        uint8_t *out = sheet->rgb + 3 * ((size_t)(top + y) * sheet->width + left);
        interleave(photo_row(photo, 0, y), photo_row(photo, 1, y), photo_row(photo, 2, y), width,
                   out);
        for (size_t channel = 0; photo->channels == 4 && channel < 3; channel++) {
            const uint8_t *alpha = photo_row(photo, 3, y);
            int behind = (int)(255 * CLAMP(background[channel], 0.0f, 1.0f) + 0.5f);
            for (size_t x = 0; x < width; x++)
                out[3 * x + channel] =
                    (out[3 * x + channel] * alpha[x] + behind * (255 - alpha[x]) + 127) / 255;
        }
    }
}

/* One picture's place on the sheet. */
struct panel {
    struct sheet *sheet;
    const struct photo *photo;
    const float *background;
    int left, top;
    struct size size;
    struct error error;
};

static void draw_panels(void *context, size_t first, size_t end)
{
    struct panel *panels = context;
    for (struct panel *p = panels + first; p < panels + end; p++) {
        struct photo resized = {0};
        bool fits = p->photo->width == p->size.width && p->photo->height == p->size.height;
        if (fits || photo_resize(&resized, p->photo, p->size.width, p->size.height, &p->error))
            composite(p->sheet, p->left, p->top, fits ? p->photo : &resized, p->background);
        photo_free(&resized);
    }
}

bool preview_write(const char *path, const struct photo *renders, const struct photo *photos,
                   size_t count, const float background[3], struct error *err)
{
    assert(count >= 1 && count <= PREVIEW_MAX_PAIRS);
    struct size largest = {0};
    for (size_t i = 0; i < count; i++) {
        struct size size = shown_size(&photos[i]);
        largest.width = MAX(largest.width, size.width);
        largest.height = MAX(largest.height, size.height);
    }
    int columns = count == 4 ? 2 : 1; /* No cell stays empty. */
    int cell_width = 2 * largest.width + PAIR_GAP_PX + MARGIN_PX;
    int cell_height = largest.height + MARGIN_PX;
    struct sheet sheet = {.width = MARGIN_PX + columns * cell_width,
                          .height = MARGIN_PX + (int)count / columns * cell_height};
    size_t bytes = 3 * (size_t)sheet.width * sheet.height;
    sheet.rgb = malloc(bytes);
    if (!sheet.rgb)
        return error_set(err, ERR_MEMORY, "no memory to draw %s", path);
    memset(sheet.rgb, SHEET_GREY, bytes);

    struct panel panels[2 * PREVIEW_MAX_PAIRS], *next = panels;
    for (int i = 0; i < (int)count; i++) {
        struct size size = shown_size(&photos[i]);
        int left = MARGIN_PX + i % columns * cell_width + largest.width - size.width;
        int top = MARGIN_PX + i / columns * cell_height + (largest.height - size.height) / 2;
        *next++ = (struct panel){&sheet, &renders[i], background, left, top, .size = size};
        left += size.width + PAIR_GAP_PX;
        *next++ = (struct panel){&sheet, &photos[i], background, left, top, .size = size};
    }
    spread_by(2 * count, 1, draw_panels, panels);
    bool ok = true;
    for (const struct panel *p = panels; ok && p < next; p++)
        ok = !p->error.code || error_set(err, p->error.code, "%s", p->error.text);
    ok = ok && picture_write_quickly(path, sheet.rgb, sheet.width, sheet.height, err);
    free(sheet.rgb);
    return ok;
}
