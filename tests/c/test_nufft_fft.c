/* nufft on each of the CPU's two FFTs. The other tests take whichever the machine has. */
#include "support/transforms.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char *fft_under_test;

static bool has_fftw(void)
{
    return dlopen("libfftw3_threads.so.3", RTLD_NOW) && dlopen("libfftw3f_threads.so.3", RTLD_NOW);
}

static void check_on_fft(struct nufft_case spec)
{
    struct transform t = transform_make(spec);
    assert_string_equal(info_of(t.plan).fft, fft_under_test);
    check_both_ways(&t);
    transform_free(&t);
}

/* Each length's grid is the next one up from the last's, so none is left out. */
SWEEP(every_short_length_works_on_every_axis)
{
    seed_random(1);
    for (int64_t modes = 2, turn = 0; modes < 600; turn++) {
        struct nufft_case spec = small_case(1, 1, false);
        spec.modes[0] = modes;
        spec.forced.upsampling = 2;
        spec.points.count = spec.samples = 32;
        spec.batch = 2;
        struct transform t = transform_make(spec);
        const int64_t next = info_of(t.plan).grid[0] / 2 + 1;
        transform_free(&t);
        for (spec.dim = 1; spec.dim <= (modes < 50 ? 3 : 2); spec.dim++) {
            spec.modes[0] = spec.modes[1] = spec.modes[2] = 3;
            spec.modes[turn % spec.dim] = modes;
            spec.single = random_below(2);
            spec.tolerance = spec.single ? 1e-5 : 1e-12;
            check_on_fft(spec);
        }
        modes = next;
    }
}

SWEEP(lengths_beyond_the_caches_work)
{
    static const int64_t lengths[] = {4096, 15625, 19683, 54000, 131072};
    seed_random(2);
    for (int i = 0; i < 2 * COUNT_OF(lengths); i++) {
        struct nufft_case spec = small_case(1, 1, i % 2);
        spec.modes[0] = lengths[i / 2];
        spec.tolerance = spec.single ? 1e-5 : 1e-11;
        spec.forced.upsampling = 2;
        spec.points.count = 50;
        spec.samples = 200;
        struct transform t = transform_make(spec);
        check_sparse_inputs(&t);
        transform_free(&t);
    }
}

SWEEP(any_transform_works)
{
    seed_random(3);
    for (int i = 0; i < 15; i++)
        check_on_fft(random_nufft_case());
}

SWEEP(fftw_is_the_default_where_it_is_installed)
{
    struct transform t = transform_make(small_case(1, 2, true));
    assert_string_equal(info_of(t.plan).fft, has_fftw() ? "fftw" : "builtin");
    transform_free(&t);
}

SWEEP(an_unknown_fft_is_refused)
{
    struct transform t = transform_draw(small_case(1, 1, true));
    const rafter_nufft_create_args args = create_args_of(&t.spec);
    setenv("RAFTER_CPU_FFT", "cufft", 1);
    rafter_status status = rafter_nufft_create(test_queue, &args, &t.plan);
    status = status ? status : transform_set_points(&t);
    unsetenv("RAFTER_CPU_FFT");
    assert_refused(status, "RAFTER_CPU_FFT is \"cufft\", but it must be fftw or builtin");
    transform_free(&t);
}

/* Another user of FFTW in the process, who knows of no lock. */
struct stranger {
    void *(*plan)(int length, void *in, void *out, int sign, unsigned flags);
    void (*destroy_plan)(void *plan);
    _Atomic bool done;
    int64_t failures;
};

static void *plan_until_done(void *context)
{
    enum { LONGEST = 512, FORWARD = -1, ESTIMATE = 1 << 6 };
    static double complex cells[LONGEST];
    struct stranger *stranger = context;
    for (int turn = 0; !stranger->done; turn++) {
        void *plan = stranger->plan(1 + turn % LONGEST, cells, cells, FORWARD, ESTIMATE);
        stranger->failures += !plan;
        stranger->destroy_plan(plan);
    }
    return NULL;
}

SWEEP(another_thread_may_use_the_planner_of_fftw_meanwhile)
{
    if (!has_fftw())
        skip();
    skip_slower_cpu_paths();
    void *library = dlopen("libfftw3.so.3", RTLD_NOW);
    static struct stranger stranger;
    memcpy(&stranger.plan, &(void *){dlsym(library, "fftw_plan_dft_1d")}, sizeof(void *));
    memcpy(&stranger.destroy_plan, &(void *){dlsym(library, "fftw_destroy_plan")}, sizeof(void *));
    struct nufft_case spec = small_case(1, 1, false);
    spec.points.count = spec.samples = 40;
    /* The planner has its lock from Rafter's first use on. */
    check_transform(spec);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, plan_until_done, &stranger), 0);
    for (spec.modes[0] = 40; spec.modes[0] < 400; spec.modes[0] += 3)
        check_transform(spec);
    stranger.done = true;
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(stranger.failures, 0);
}

SWEEP(fftw_is_passed_over_while_other_code_has_it_use_threads)
{
    if (!has_fftw())
        skip();
    skip_slower_cpu_paths();
    void *library = dlopen("libfftw3_threads.so.3", RTLD_NOW);
    int (*init_threads)(void) = NULL;
    void (*plan_with_threads)(int count) = NULL;
    memcpy(&init_threads, &(void *){dlsym(library, "fftw_init_threads")}, sizeof(void *));
    memcpy(&plan_with_threads, &(void *){dlsym(library, "fftw_plan_with_nthreads")},
           sizeof(void *));
    assert_true(init_threads());
    for (int count = 3; count > 0; count--) {
        plan_with_threads(count);
        fft_under_test = count > 1 ? "builtin" : "fftw";
        check_on_fft(small_case(1, 2, false));
    }
}

static int run_on_fft(const char *name)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_short_length_works_on_every_axis),
        cmocka_unit_test(lengths_beyond_the_caches_work),
        cmocka_unit_test(any_transform_works),
    };
    print_message("Testing RAFTER_CPU_FFT=%s\n", name);
    fft_under_test = name;
    setenv("RAFTER_CPU_FFT", name, 1);
    return run_on_backends(ON_CPU, tests, COUNT_OF(tests));
}

int main(void)
{
    const struct CMUnitTest unforced[] = {
        cmocka_unit_test(fftw_is_the_default_where_it_is_installed),
        cmocka_unit_test(an_unknown_fft_is_refused),
        cmocka_unit_test(another_thread_may_use_the_planner_of_fftw_meanwhile),
        cmocka_unit_test(fftw_is_passed_over_while_other_code_has_it_use_threads),
    };
    unsetenv("RAFTER_CPU_FFT");
    int failures = run_on_backends(ON_CPU, unforced, COUNT_OF(unforced));
    failures += run_on_fft("builtin");
    if (has_fftw())
        failures += run_on_fft("fftw");
    else
        print_message("SKIPPED RAFTER_CPU_FFT=fftw: FFTW is not installed\n");
    return failures;
}
