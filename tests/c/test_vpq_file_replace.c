/* How a save and an export replace what was there. Each test runs for both, in an empty folder. */
#include "test_vpq_file.h"

#include <dirent.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum { NOBODY = 65534 };

static rafter_status (*writer)(const char *, const struct vpq_model *, const struct vpq_rows *);
static struct sample sample;
static struct bytes expected;
static int descriptors;

static rafter_status save(const char *path)
{
    return writer(path, &sample.model, &sample.rows);
}

static int entries(const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return -1;
    int count = -2;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static struct stat status_of(const char *path)
{
    struct stat status = {0};
    assert_int_equal(lstat(path, &status), 0);
    return status;
}

static int enter(void **state __attribute__((unused)))
{
    char folder[] = "XXXXXX";
    descriptors = entries("/proc/self/fd");
    sample = sample_make((struct spec){16, 8, 8, 20, 30000, .ids = true});
    assert_ok(save("expected"));
    expected = slurp("expected");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int leave(void **state __attribute__((unused)))
{
    sample_free(&sample);
    free(expected.data);
    assert_int_equal(entries("/proc/self/fd"), descriptors);
    return chdir("..");
}

static void expect_saved(const char *path)
{
    expect_contents(path, expected.data, expected.count);
}

static void expect_failure(const char *path, int error, const char *cause)
{
    const int before = entries(".");
    const rafter_status status = save(path);
    assert_int_equal(errno, error);
    assert_fails(status, RAFTER_ERROR_FILE, cause);
    assert_int_equal(entries("."), before);
}

static rafter_status save_within(const char *path, size_t bytes)
{
    struct rlimit old;
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, old.rlim_max});
    const rafter_status status = save(path);
    const int error = errno;
    setrlimit(RLIMIT_FSIZE, &old);
    errno = error;
    return status;
}

/* Returns the wait status of a process that runs the function. */
static int in_child(bool (*function)(void))
{
    const pid_t child = fork();
    if (child == 0)
        _exit(function() ? 0 : 1);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

TEST(a_full_disk_leaves_the_old_file_and_nothing_else)
{
    signal(SIGXFSZ, SIG_IGN);
    write_file("a", "old", 3);
    const size_t limits[] = {0, 1, 5000, expected.count / 2, expected.count - 1};
    for (int i = 0; i < 2 * COUNT_OF(limits); i++) {
        const rafter_status status = save_within(i % 2 ? "a" : "new_a", limits[i / 2]);
        assert_int_equal(errno, EFBIG);
        assert_fails(status, RAFTER_ERROR_FILE, "a: File too large");
        expect_contents("a", "old", 3);
        assert_int_equal(entries("."), 1);
    }
    assert_ok(save_within("a", expected.count));
    expect_saved("a");
    assert_int_equal(entries("."), 1);
}

static void die(int signal_number __attribute__((unused)))
{
    raise(SIGKILL);
}

static bool die_while_saving(void)
{
    signal(SIGXFSZ, die);
    return save_within("a", expected.count / 2) == RAFTER_OK;
}

TEST(a_killed_process_leaves_the_old_file)
{
    write_file("a", "old", 3);
    const int status = in_child(die_while_saving);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    expect_contents("a", "old", 3);
}

/* A container's process may have the same id on every run. */
TEST(temporaries_that_an_earlier_process_left_are_passed_over)
{
    enum { LEFT = 20 };
    for (int i = 0; i < LEFT; i++) {
        char name[48];
        snprintf(name, sizeof name, ".rafter-%d-%d.tmp", getpid(), i);
        write_file(name, "left", 4);
    }
    assert_ok(save("a"));
    expect_saved("a");
    assert_int_equal(entries("."), LEFT + 1);
}

TEST(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode)
{
    const mode_t mask = umask(027);
    assert_ok(save("a"));
    assert_int_equal(status_of("a").st_mode & 07777, 0640);
    const mode_t modes[] = {0600, 0664, 0757};
    for (int i = 0; i < COUNT_OF(modes); i++) {
        assert_int_equal(chmod("a", modes[i]), 0);
        assert_ok(save("a"));
        assert_int_equal(status_of("a").st_mode & 07777, modes[i]);
    }
    umask(mask);
}

TEST(an_old_file_keeps_its_owner)
{
    write_file("a", "old", 3);
    if (chown("a", NOBODY, NOBODY - 1) != 0)
        skip(); /* Only root can give a file away. */
    assert_ok(save("a"));
    assert_int_equal(status_of("a").st_uid, NOBODY);
    assert_int_equal(status_of("a").st_gid, NOBODY - 1);
}

static bool protected_places_are_refused(void)
{
    /* Root may write anywhere. */
    if (geteuid() == 0 && seteuid(NOBODY) != 0)
        return false;
    return save("a") == RAFTER_ERROR_FILE && errno == EACCES &&
           save("closed/a") == RAFTER_ERROR_FILE && errno == EACCES && save("b") == RAFTER_OK;
}

TEST(a_write_protected_file_or_folder_is_refused)
{
    write_file("a", "old", 3);
    assert_int_equal(chmod("a", 0444) | chmod(".", 0777) | mkdir("closed", 0555), 0);
    assert_int_equal(in_child(protected_places_are_refused), 0);
    expect_contents("a", "old", 3);
    assert_int_equal(entries("."), 3);
}

TEST(symbolic_links_stay_and_lead_to_the_new_file)
{
    char absolute[PATH_MAX];
    assert_int_equal(mkdir("folder", 0700) | symlink("folder/second", "first"), 0);
    assert_int_equal(symlink("real", "folder/second"), 0);
    assert_ok(save("first"));
    expect_saved("folder/real");
    assert_non_null(realpath("folder/real", absolute));
    assert_int_equal(symlink(absolute, "absolute"), 0);
    write_file("folder/real", "old", 3);
    assert_ok(save("absolute"));
    expect_saved("folder/real");
    assert_true(S_ISLNK(status_of("first").st_mode) && S_ISLNK(status_of("absolute").st_mode) &&
                S_ISLNK(status_of("folder/second").st_mode));
    assert_int_equal(entries("folder"), 2);
}

TEST(what_cannot_be_a_regular_file_is_refused)
{
    write_file("a", "old", 3);
    assert_int_equal(mkdir("folder", 0700) | mkfifo("fifo", 0600), 0);
    assert_int_equal(symlink("loop", "loop") | symlink("fifo", "link"), 0);
    expect_failure("folder", EISDIR, "cannot write folder: Is a directory");
    expect_failure("folder/", EISDIR, "Is a directory");
    expect_failure("fifo", EINVAL, "not a regular file");
    expect_failure("link", EINVAL, "not a regular file");
    expect_failure("loop", ELOOP, "symbolic links");
    expect_failure("absent/a", ENOENT, "absent/a: No such file");
    expect_failure("absent/", ENOENT, "No such file");
    expect_failure("a/b", ENOTDIR, "Not a directory");
    expect_failure("", ENOENT, "No such file");
    assert_true(S_ISFIFO(status_of("fifo").st_mode));
}

TEST(the_longest_name_is_written)
{
    char name[2 * PATH_MAX] = {0};
    const long longest = pathconf(".", _PC_NAME_MAX);
    assert_in_range(longest, 1, PATH_MAX);
    memset(name, 'a', (size_t)longest);
    assert_ok(save(name));
    expect_saved(name);
    memset(name, 'a', sizeof name - 1);
    expect_failure(name, ENAMETOOLONG, "name too long");
}

static void *save_often(void *failures)
{
    for (int i = 0; i < 4; i++)
        *(int *)failures += save("a") != RAFTER_OK;
    return NULL;
}

TEST(threads_may_save_to_one_path)
{
    pthread_t threads[4];
    int failures[COUNT_OF(threads)] = {0};
    for (int i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, save_often, &failures[i]), 0);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(failures[i], 0);
        expect_saved("a");
    }
    assert_int_equal(entries("."), 1);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter, leave)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_full_disk_leaves_the_old_file_and_nothing_else),
        IN_FOLDER(a_killed_process_leaves_the_old_file),
        IN_FOLDER(temporaries_that_an_earlier_process_left_are_passed_over),
        IN_FOLDER(a_new_file_follows_the_umask_and_an_old_one_keeps_its_mode),
        IN_FOLDER(an_old_file_keeps_its_owner),
        IN_FOLDER(a_write_protected_file_or_folder_is_refused),
        IN_FOLDER(symbolic_links_stay_and_lead_to_the_new_file),
        IN_FOLDER(what_cannot_be_a_regular_file_is_refused),
        IN_FOLDER(the_longest_name_is_written),
        IN_FOLDER(threads_may_save_to_one_path),
    };
    if (enter_scratch(NULL) != 0)
        return 1;
    writer = vpq_file_write;
    int failures = cmocka_run_group_tests_name("save", tests, NULL, NULL);
    writer = vpq_faiss_write;
    failures += cmocka_run_group_tests_name("export", tests, NULL, NULL);
    return failures + (leave_scratch(NULL) != 0);
}
