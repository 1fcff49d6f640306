#include <endian.h>
#include <string.h>
#include <webp/decode.h>

#include "splat/scene/image_codec.h"

bool image_webp_is_whole(const uint8_t *data, size_t bytes)
{
    uint32_t after_size;
    memcpy(&after_size, data + 4, sizeof after_size);
    return le32toh(after_size) <= bytes - 8;
}

bool image_read_webp(const uint8_t *data, size_t bytes, struct image_header *header, uint8_t *rgba,
                     struct error *err)
{
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return error_set(err, ERR_IO, "libwebp is not the version that gtrain was built for");
    VP8StatusCode status = WebPGetFeatures(data, bytes, &config.input);
    if (status == VP8_STATUS_OK && config.input.has_animation)
        return error_set(err, ERR_INPUT, "the WebP file is an animation");
    if (status == VP8_STATUS_OK && rgba) {
        config.output.colorspace = MODE_RGBA;
        config.output.is_external_memory = 1;
        config.output.u.RGBA.rgba = rgba;
        config.output.u.RGBA.stride = 4 * header->width;
        config.output.u.RGBA.size = 4 * (size_t)header->width * header->height;
        status = WebPDecode(data, bytes, &config);
    }
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return error_set(err, ERR_MEMORY, "no memory for a WebP decoder");
    if (status != VP8_STATUS_OK)
        return error_set(err, ERR_INPUT, "the WebP file is %s",
                         image_webp_is_whole(data, bytes) ? "damaged" : "truncated");
    *header = (struct image_header){.width = config.input.width,
                                    .height = config.input.height,
                                    .may_have_alpha = config.input.has_alpha};
    return true;
}
