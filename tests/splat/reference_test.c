/* Finite differences judge the reference's gradients, and known values judge what they cannot. */
#include "splat/selftest/synthetic.h"
#include "tests/support/harness.h"

enum { WIDTH = 14, HEIGHT = 9, COUNT = 6, PHOTO_BYTES = 4 * 2 * WIDTH * 2 * HEIGHT + 256 };

struct problem {
    struct exact_gaussian gaussians[COUNT];
    uint8_t photo[PHOTO_BYTES];
    struct exact_step step;
    struct optimiser penalties;
};

static void draw_problem(struct test *t, struct recipe recipe, struct exact_weights weights,
                         struct problem *p)
{
    uint64_t seed = random_next(&t->random);
    recipe.width = WIDTH;
    recipe.height = HEIGHT;
    recipe.count = COUNT;
    recipe.opacity = (struct range){0.2, 0.95}; /* Past 0.99, the gradient is not the derivative. */
    p->step = (struct exact_step){
        .gaussians = p->gaussians,
        .count = COUNT,
        .camera = synthetic_camera(&recipe, seed),
        .sh_degree = recipe.sh_degree,
        .target = {p->photo, 2 * WIDTH, 2 * HEIGHT, 4, 2, 2, 0, 0, {0.3f, 0.8f, 0.5f}, false},
        .weights = weights};
    p->penalties = (struct optimiser){.opacity_penalty = 0.003f, .scale_penalty = 0.002f};
    synthetic_photo(&p->step.target, seed, p->photo);
    for (size_t i = 0; i < COUNT; i++)
        p->gaussians[i] = synthetic_gaussian(&recipe, &p->step.camera, seed, i);
    for (int i = 0; i < 12; i++)
        p->step.exposure.change[i / 4][i % 4] = random_between(&t->random, -0.2, 0.2);
}

static double loss_of(const struct problem *p)
{
    struct exact_outcome outcome = {0};
    if (!reference_step(&p->step, &outcome))
        return NAN;
    for (const struct exact_gaussian *g = p->gaussians; g < p->gaussians + COUNT; g++) {
        outcome.loss += p->penalties.opacity_penalty / (1 + exp(-g->fields[FIELD_OPACITY_LOGIT]));
        for (int f = FIELD_LOG_SCALE; f < FIELD_ROTATION; f++)
            outcome.loss += p->penalties.scale_penalty * exp(g->fields[f]);
    }
    return outcome.loss;
}

/* A difference that straddles the cut or a kink is wrong, and a narrower one gets its turn. The
 * loss is good to about 1e-15, which each difference divides by its width. */
static void check_derivative(struct test *t, struct problem *p, double *value, double gradient,
                             const char *what, int index)
{
    const double start = *value, widths[] = {1e-5, 1e-6, 1e-7, 1e-8};
    double slope = NAN;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        *value = start + widths[i];
        double above = loss_of(p);
        *value = start - widths[i];
        slope = (above - loss_of(p)) / (2 * widths[i]);
        *value = start;
        if (fabs(slope - gradient) <= 1e-6 * fabs(gradient) + 1e-14 / widths[i])
            return;
    }
    CHECK_THAT(t, false, "%s %d has the gradient %g, and the slope %g", what, index, gradient,
               slope);
}

static void check_gradients(struct test *t, struct recipe recipe, struct exact_weights weights)
{
    struct problem p;
    struct exact_gaussian gradients[COUNT];
    struct exact_outcome outcome = {.gradients = gradients};
    draw_problem(t, recipe, weights, &p);
    REQUIRE(t, reference_step(&p.step, &outcome));
    for (int f = 0; f < EXACT_COLOUR + 3 * sh_coefficients(recipe.sh_degree); f++) {
        double total = 0;
        for (size_t i = 0; i < COUNT; i++) {
            double penalty = reference_penalty_gradient(&p.gaussians[i], &p.penalties).fields[f];
            check_derivative(t, &p, &p.gaussians[i].fields[f], gradients[i].fields[f] + penalty,
                             "field", f);
            total += fabs(gradients[i].fields[f]);
        }
        CHECK_THAT(t, total > 1e-7, "field %d has hardly any gradient to check", f);
    }
    for (int i = 0; i < 12; i++)
        check_derivative(t, &p, &p.step.exposure.change[i / 4][i % 4],
                         outcome.exposure_gradient.change[i / 4][i % 4], "exposure entry", i);
}

static const struct exact_weights all_terms = {0.7, 6, 0.3, false};

TEST(gradients_match_differences_for_each_term_of_the_loss)
{
    const struct exact_weights terms[] = {
        {.absolute = 1}, {.squared = 1}, {.ssim = 1}, {.ssim = 1, .narrow_window = true}};
    for (size_t i = 0; i < COUNT_OF(terms); i++)
        check_gradients(t, (struct recipe){.sigma_px = {1, 5}}, terms[i]);
}

TEST(gradients_match_differences_for_each_degree)
{
    for (int degree = 1; degree <= MAX_SH_DEGREE; degree++)
        check_gradients(t, (struct recipe){.sh_degree = degree, .sigma_px = {1, 5}}, all_terms);
}

TEST(gradients_match_differences_when_opacity_pays_for_the_dilation)
{
    check_gradients(t, (struct recipe){.dilation = 0.1f, .uncovered_dilation = 0.1f}, all_terms);
    check_gradients(t, (struct recipe){.uncovered_dilation = 0.2f}, all_terms);
}

TEST(gradients_match_differences_in_the_margin_of_an_off_centre_camera)
{
    struct recipe recipe = {
        .sh_degree = 1, .sigma_px = {6, 15}, .outside = {1.2, 2}, .off_centre = true};
    check_gradients(t, recipe, all_terms);
}

static struct camera plain_camera(void)
{
    return (struct camera){.rotation = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
                           .fx = 100,
                           .fy = 200,
                           .cx = 10.5f,
                           .cy = 20.5f,
                           .width = 40,
                           .height = 40,
                           .near = 0.2f,
                           .dilation = 0.25f,
                           .covered_dilation = 0.25f};
}

TEST(a_turned_gaussian_on_the_axis_has_the_footprint_of_its_own_axes)
{
    /* A third of a turn about (1, 1, 1) takes its own x to the world's y, and its z to x. */
    struct exact_gaussian g = {{0, 0, 2, log(0.03), log(0.5), log(0.04), 3, 3, 3, 3, 0}};
    struct camera camera = plain_camera();
    struct exact_splat s = reference_project(&g, &camera, 0);
    CHECK(t, s.exists && s.rgb[0] == 0.5 && s.depth == 2);
    CHECK(t, fabs(reference_alpha(&s, 10, 20) - 0.5) < 1e-12);
    CHECK(t, fabs(reference_alpha(&s, 11, 20) - 0.5 * exp(-0.5 / (4 + 0.25))) < 1e-12);
    CHECK(t, fabs(reference_alpha(&s, 10, 18) - 0.5 * exp(-2 / (9 + 0.25))) < 1e-12);
    camera.covered_dilation = 0;
    CHECK(t, fabs(reference_project(&g, &camera, 0).opacity - 3 / sqrt(4.25 * 9.25)) < 1e-12);
}

TEST(the_harmonics_are_orthonormal)
{
    /* This grid integrates polynomials of degree 6 exactly: Gauss-Legendre in z, even in azimuth.
     */
    const double nodes[] = {0.3399810435848563, 0.8611363115940526};
    const double weights[] = {0.6521451548625461, 0.3478548451374538};
    double products[MAX_SH_COEFFICIENTS][MAX_SH_COEFFICIENTS] = {{0}};
    struct camera camera = plain_camera();
    for (int i = 0; i < 4 * 8; i++) {
        double z = nodes[i % 2] * (i % 4 < 2 ? 1 : -1), turn = (i >> 2) * M_PI / 4;
        double basis[MAX_SH_COEFFICIENTS], radius = sqrt(1 - z * z);
        for (int k = 0; k < MAX_SH_COEFFICIENTS; k++) {
            struct exact_gaussian g = {{radius * cos(turn), radius * sin(turn), z, 0, 0, 0, 1}};
            g.fields[EXACT_COLOUR + 3 * k] = 0.25;
            basis[k] = 4 * (reference_project(&g, &camera, MAX_SH_DEGREE).rgb[0] - 0.5);
        }
        for (int j = 0; j < MAX_SH_COEFFICIENTS; j++)
            for (int k = 0; k < MAX_SH_COEFFICIENTS; k++)
                products[j][k] += weights[i % 2] * M_PI / 4 * basis[j] * basis[k];
    }
    for (int j = 0; j < MAX_SH_COEFFICIENTS; j++)
        for (int k = 0; k < MAX_SH_COEFFICIENTS; k++)
            CHECK_THAT(t, fabs(products[j][k] - (j == k)) < 1e-12, "bands %d and %d", j, k);
}

TEST(adam_takes_whole_steps_down_a_steady_gradient_of_any_size)
{
    const double gradients[] = {-3e-8, 1, 5e4};
    for (size_t i = 0; i < COUNT_OF(gradients); i++) {
        struct exact_moments moments = {0};
        for (int number = 1; number < 50; number++) {
            double step = reference_adam(&moments, gradients[i], 0.9, 0.999, number);
            CHECK(t, fabs(step - copysign(1, gradients[i])) < 1e-6);
        }
    }
}
