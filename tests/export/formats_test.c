#include <dirent.h>
#include <float.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "splat/export/convert.h"
#include "tests/export/clouds.h"

/* The file's name never tells its format. */
static bool pass_through(struct test *t, const struct cloud *cloud, enum cloud_format format,
                         struct cloud *back, struct cloud_writing *writing)
{
    struct cloud_reading reading = {0};
    struct error err;
    *back = (struct cloud){0};
    if (!save_cloud(t, cloud, format, "model", writing))
        return false;
    bool ok = cloud_load(back, fixture_path(t, "model").text, &reading, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    CHECK(t, !ok || (reading.format == format && back->count == cloud->count));
    return ok;
}

TEST(every_format_gives_back_the_cloud_to_within_its_rounding)
{
    /* Half a step of each; SOG's codebooks are uneven, and its palette has its own test. */
    static const struct differences allowed[CLOUD_FORMATS] = {
        [FORMAT_PLY] = {.rotation = 1e-7},
        [FORMAT_SPZ] = {1.3e-4, 0.032, 0.003, 0.002, 0.0131, 0.063},
        [FORMAT_SOG] = {6e-5, 0.03, 0.011, 0.002, 0.03, 1},
        [FORMAT_SPLAT] = {0, 1e-6, 0.011, 0.002, 0.007, 0},
    };
    static const size_t counts[] = {1, 17, 300};
    for (int format = 0; format < CLOUD_FORMATS; format++) {
        for (int trial = 0; trial < 12; trial++) {
            struct cloud cloud = random_cloud(t, counts[trial % 3], trial / 3), back;
            struct cloud_writing writing = {0};
            cloud.antialiased = trial % 2;
            if (pass_through(t, &cloud, format, &back, &writing)) {
                struct differences d = cloud_compare(&back, &cloud), most = allowed[format];
                CHECK_THAT(t,
                           d.position <= most.position && d.log_scale <= most.log_scale &&
                               d.rotation <= most.rotation && d.alpha <= most.alpha &&
                               d.colour <= most.colour && d.rest <= most.rest,
                           "%s: %g %g %g %g %g %g", cloud_format_name(format), d.position,
                           d.log_scale, d.rotation, d.alpha, d.colour, d.rest);
                CHECK(t, back.sh_degree == (format == FORMAT_SPLAT ? 0 : cloud.sh_degree));
                bool has_flag = format == FORMAT_SPZ || format == FORMAT_SOG;
                CHECK(t, back.antialiased == (has_flag && cloud.antialiased));
                CHECK_THAT(t, !*writing.warning, "%s", writing.warning);
            }
            cloud_free(&cloud);
            cloud_free(&back);
        }
    }
}

TEST(empty_identical_and_extreme_clouds_survive)
{
    for (int format = 0; format < CLOUD_FORMATS; format++) {
        struct cloud cloud = random_cloud(t, 40, 3), back;
        for (size_t i = 0; i < cloud.count; i++)
            for (int j = ROW_LOG_SCALE; j < ROW_REST + 45; j++)
                cloud_row(&cloud, i)[j] = ((float)random_below(&t->random, 3) - 1) * FLT_MAX;
        CHECK(t, pass_through(t, &cloud, format, &back, NULL));
        cloud_free(&back);
        memset(cloud.rows, 0, cloud.count * cloud_row_bytes(3));
        if (pass_through(t, &cloud, format, &back, NULL))
            CHECK(t, back.rows[ROW_POSITION] == 0 && back.rows[ROW_ROTATION] > 0.99f);
        cloud_free(&back);
        cloud.count = 0;
        CHECK(t, format == FORMAT_SPLAT || pass_through(t, &cloud, format, &back, NULL));
        cloud_free(&back);
        cloud_free(&cloud);
    }
}

TEST(the_palette_finds_the_colours_that_gaussians_share)
{
    struct cloud cloud = random_cloud(t, 1500, 3), back;
    for (size_t i = 100; i < cloud.count; i++)
        memcpy(cloud_row(&cloud, i) + ROW_REST, cloud_row(&cloud, i % 100) + ROW_REST,
               45 * sizeof(float));
    if (pass_through(t, &cloud, FORMAT_SOG, &back, NULL))
        CHECK(t, cloud_compare(&back, &cloud).rest_share < 0.001);
    cloud_free(&cloud);
    cloud_free(&back);
}

TEST(a_prominent_gaussian_keeps_its_shine)
{
    for (int format = FORMAT_SPZ; format <= FORMAT_SOG; format++) {
        struct cloud cloud = random_cloud(t, 1000, 3), back;
        for (size_t i = 0; i < cloud.count; i++)
            for (int j = ROW_REST; j < ROW_REST + 45; j++)
                cloud_row(&cloud, i)[j] /= 6;
        for (int j = 0; j < 3; j++)
            cloud.rows[ROW_LOG_SCALE + j] = 1;
        if (pass_through(t, &cloud, format, &back, NULL)) {
            CHECK(t, cloud_compare(&back, &cloud).rest > 0.03);
            cloud.count = 1;
            CHECK(t, cloud_compare(&cloud, &back).rest < 0.005);
        }
        cloud_free(&cloud);
        cloud_free(&back);
    }
}

TEST(a_sog_is_the_same_at_any_thread_count)
{
    struct cloud cloud = random_cloud(t, 9000, 1);
    save_cloud(t, &cloud, FORMAT_SOG, "1", &(struct cloud_writing){.threads = 1});
    save_cloud(t, &cloud, FORMAT_SOG, "3", &(struct cloud_writing){.threads = 3});
    cloud_free(&cloud);
    FILE *a = fopen(fixture_path(t, "1").text, "rb"), *b = fopen(fixture_path(t, "3").text, "rb");
    int c = 0;
    while (a && b && (c = getc(a)) == getc(b) && c != EOF)
        continue;
    CHECK(t, c == EOF && feof(b));
    CHECK(t, a && fclose(a) == 0);
    CHECK(t, b && fclose(b) == 0);
}

TEST(a_splat_file_starts_with_what_shows_most)
{
    struct cloud cloud = random_cloud(t, 50, 0), back;
    double last = INFINITY;
    pass_through(t, &cloud, FORMAT_SPLAT, &back, NULL);
    for (size_t i = 0; i < back.count; i++) {
        const float *row = cloud_row(&back, i), *s = row + ROW_LOG_SCALE;
        double weight = expf(s[0] + s[1] + s[2]) / (1 + expf(-row[ROW_OPACITY]));
        CHECK(t, weight <= last * 1.04); /* Alpha was rounded. */
        last = weight;
    }
    cloud_free(&cloud);
    cloud_free(&back);
}

TEST(spz_fits_its_positions_to_the_model_and_says_when_it_cannot)
{
    static const struct {
        float scale, outlier;
        const char *warning;
    } cases[] = {
        {0.02f, 0, ""}, {5000, 0, "change size"}, {2000, 0, ""}, {1, 1e6f, "steps of 0.12"}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        struct cloud cloud = random_cloud(t, 100, 0), back;
        struct cloud_writing writing = {0};
        for (size_t i = 0; i < cloud.count; i++) {
            for (int j = 0; j < 3; j++) {
                cloud_row(&cloud, i)[ROW_POSITION + j] *= cases[c].scale;
                cloud_row(&cloud, i)[ROW_LOG_SCALE + j] += logf(cases[c].scale);
            }
        }
        cloud.rows[0] += cases[c].outlier;
        if (pass_through(t, &cloud, FORMAT_SPZ, &back, &writing) && !cases[c].outlier)
            CHECK(t, cloud_compare(&back, &cloud).position < 1.5e-3 * cases[c].scale);
        CHECK_THAT(
            t, *cases[c].warning ? !!strstr(writing.warning, cases[c].warning) : !*writing.warning,
            "case %zu: %s", c, writing.warning);
        struct error err;
        cloud.rows[0] = 1e7f;
        CHECK(t, !cloud_write(&cloud, FORMAT_SPZ, fixture_path(t, "far").text, &writing, &err) &&
                     strstr(err.text, "crop it"));
        cloud_free(&cloud);
        cloud_free(&back);
    }
}

TEST(gaussians_that_are_not_finite_are_dropped_and_counted)
{
    struct cloud cloud = random_cloud(t, 6, 1), back;
    cloud_row(&cloud, 0)[ROW_POSITION] = NAN;
    cloud_row(&cloud, 2)[ROW_REST + 8] = -INFINITY;
    cloud_row(&cloud, 3)[ROW_OPACITY] = NAN;
    cloud_row(&cloud, 4)[ROW_OPACITY] = INFINITY;
    save_cloud(t, &cloud, FORMAT_PLY, "a", NULL);
    struct cloud_reading reading = {0};
    struct error err;
    CHECK(t, cloud_load(&back, fixture_path(t, "a").text, &reading, &err));
    CHECK(t, back.count == 3 && reading.dropped == 3 && back.rows[0] == cloud_row(&cloud, 1)[0] &&
                 cloud_row(&back, 1)[ROW_OPACITY] == 16);
    cloud_free(&back);
    reading.memory_bytes = 6 * cloud_row_bytes(1) - 1;
    CHECK(t,
          !cloud_load(&back, fixture_path(t, "a").text, &reading, &err) && err.code == ERR_MEMORY);
    cloud_free(&cloud);
}

TEST(a_cut_file_is_refused_and_a_damaged_one_does_no_harm)
{
    for (int format = 0; format < CLOUD_FORMATS; format++) {
        struct cloud cloud = random_cloud(t, 20, 2);
        struct bytes file;
        struct error err;
        save_cloud(t, &cloud, format, "a", NULL);
        fixture_read(t, "a", &file);
        cloud_free(&cloud);
        for (size_t bytes = file.count - 1; bytes > 0; bytes -= 1 + bytes / 40) {
            bool whole = format == FORMAT_SPLAT && bytes % 32 == 0;
            bool ok = read_bytes(&cloud, file.data, bytes, NULL, &err);
            CHECK_THAT(t, ok == whole, "%s cut to %zu", cloud_format_name(format), bytes);
            CHECK(t, ok || (err.code == ERR_INPUT && !cloud.rows));
            cloud_free(&cloud);
        }
        for (int trial = 0; trial < 100; trial++) {
            uint8_t *byte = &file.data[random_below(&t->random, (uint32_t)file.count)], was = *byte;
            *byte = (uint8_t)random_next(&t->random);
            if (read_bytes(&cloud, file.data, file.count, NULL, &err))
                for (size_t i = 0; i < cloud.count * cloud_row_bytes(cloud.sh_degree) / 4; i++)
                    CHECK(t, isfinite(cloud.rows[i]));
            cloud_free(&cloud);
            *byte = was;
        }
    }
}

TEST(formats_are_chosen_by_name)
{
    struct error err;
    enum cloud_format format;
    CHECK(t, cloud_format_of_path("a.ply/b.Splat", &format, &err) && format == FORMAT_SPLAT);
    CHECK(t, !cloud_format_of_path("a.ply/b", &format, &err) && err.code == ERR_USAGE);
    CHECK(t, !cloud_format_of_path("a.compressed.ply", &format, &err));
}

static int count_entries(const char *folder)
{
    DIR *list = opendir(folder);
    int count = -2;
    while (list && readdir(list))
        count++;
    return list && closedir(list) == 0 ? count : -1;
}

TEST(a_conversion_that_fails_leaves_the_old_output_and_nothing_else)
{
    static const char *const outputs[] = {"b.ply", "b.spz", "b.sog", "b.splat"};
    struct cloud cloud = random_cloud(t, 50, 1);
    save_cloud(t, &cloud, FORMAT_PLY, "a.ply", NULL);
    cloud_free(&cloud);
    struct path input = fixture_path(t, "a.ply");
    struct convert_result result;
    struct error err;
    struct rlimit before;
    REQUIRE(t, getrlimit(RLIMIT_FSIZE, &before) == 0);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        struct path output = fixture_path(t, outputs[i]);
        struct convert_settings settings = {0};
        fixture_write_text(t, outputs[i], "old");
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 100, .rlim_max = before.rlim_max});
        bool ok = convert(input.text, output.text, &settings, &result, &err);
        setrlimit(RLIMIT_FSIZE, &before);
        CHECK(t, !ok && strstr(err.text, "File too large") && strstr(err.text, outputs[i]));
        const atomic_bool cancelled = true;
        settings.cancelled = &cancelled;
        CHECK(t, !convert(input.text, output.text, &settings, &result, &err) &&
                     err.code == ERR_CANCELLED);
        struct bytes kept;
        fixture_read(t, outputs[i], &kept);
        CHECK(t, kept.count == 3 && count_entries(test_folder(t)) == 2 + (int)i);
    }
}

TEST(a_conversion_may_replace_its_input)
{
    struct cloud cloud = random_cloud(t, 50, 3), back;
    save_cloud(t, &cloud, FORMAT_PLY, "a.ply", NULL);
    struct path path = fixture_path(t, "a.ply");
    struct convert_settings settings = {.limit_degree = true, .sh_degree = 1};
    struct convert_result result;
    struct error err;
    CHECK(t, convert(path.text, path.text, &settings, &result, &err) && result.count == 50);
    CHECK(t, cloud_load(&back, path.text, &(struct cloud_reading){0}, &err) && back.sh_degree == 1);
    CHECK(t, cloud_compare(&back, &cloud).rest == 0 && count_entries(test_folder(t)) == 1);
    cloud_free(&cloud);
    cloud_free(&back);
}
