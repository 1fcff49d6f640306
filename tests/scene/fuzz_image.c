/* Our own walks over a photograph's bytes, and what we do with the decoders' answers. */
#include "splat/scene/image.h"
#include "splat/scene/photo.h"
#include "tests/scene/fuzz_input.h"

enum { MOST_DECODED_PIXELS = 1 << 14 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct source_file file = fuzz_file(data, bytes);
    struct image_header header;
    struct photo photo = {0};
    struct error err;
    int width = 1 + (int)(bytes % 23), height = 1 + (int)(bytes % 17);
    if (image_probe(&file, &header, &err) && image_check_end(&file, &err) &&
        header.width * header.height <= MOST_DECODED_PIXELS &&
        image_decode(&file, width, height, &photo, &err) &&
        (photo.width != width || photo.height != height))
        abort();
    photo_free(&photo);
    fclose(file.stream);
    return 0;
}
