/* Reading a .vpq file. No number in it is used before its checksum has matched, and nothing is
 * allocated until every size agrees with the file's own. */
#include "core/error.h"
#include "vpq/checksum.h"
#include "vpq/file.h"
#include "vpq/file_io.h"
#include "vpq/file_layout.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define UNREADABLE(...) FAIL(RAFTER_ERROR_FORMAT, __VA_ARGS__)
#define DAMAGED(...) UNREADABLE("it is damaged: " __VA_ARGS__)

enum {
    CHUNK_BYTES = 256 << 10, /* Still in L2 when its checksum is taken. */
    SKIP_BYTES = 4096,       /* On the stack. */
};

struct input {
    int descriptor;
    int64_t bytes;
    struct file_header header;
    struct file_entry table[FILE_MAX_SECTIONS];
    const struct file_entry *known[KNOWN_SECTIONS]; /* NULL for one that is absent. */
};

struct name {
    char text[9];
};

static struct name printable_name(const struct file_entry *entry)
{
    struct name name = {{0}};
    for (size_t i = 0; i < sizeof entry->name && entry->name[i]; i++)
        name.text[i] =
            (char)(entry->name[i] >= ' ' && entry->name[i] <= '~' ? entry->name[i] : '?');
    return name;
}

static rafter_status read_exactly(const struct input *input, char *to, int64_t offset,
                                  int64_t bytes)
{
    for (int64_t done = 0; done < bytes;) {
        const ssize_t got =
            pread(input->descriptor, to + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            return UNREADABLE("it was truncated while it was being read");
        if (got < 0 && errno != EINTR)
            return file_fail(errno);
        done += max64(got, 0);
    }
    return RAFTER_OK;
}

/* Gives the checksum of a part and its padding, and keeps the part unless to is NULL. */
static rafter_status read_padded(const struct input *input, void *to, int64_t offset, int64_t bytes,
                                 uint32_t *checksum)
{
    char skipped[SKIP_BYTES];
    const int64_t kept = to ? bytes : 0;
    const int64_t all = bytes + padding_after(offset + bytes);
    *checksum = 0;
    for (int64_t done = 0; done < all;) {
        char *chunk = done < kept ? (char *)to + done : skipped;
        const int64_t size =
            done < kept ? min64(kept - done, CHUNK_BYTES) : min64(all - done, SKIP_BYTES);
        TRY(read_exactly(input, chunk, offset + done, size));
        *checksum = vpq_checksum(*checksum, chunk, (size_t)size);
        done += size;
    }
    return RAFTER_OK;
}

static rafter_status read_section(const struct input *input, const struct file_entry *entry,
                                  void *to)
{
    uint32_t checksum = 0;
    TRY(read_padded(input, to, (int64_t)entry->offset, (int64_t)entry->bytes, &checksum));
    if (checksum != entry->checksum)
        return DAMAGED("section \"%s\" does not match its checksum", printable_name(entry).text);
    return RAFTER_OK;
}

static rafter_status read_header(struct input *input)
{
    struct file_header *header = &input->header;
    const int64_t present = min64(input->bytes, sizeof *header);
    if (present == 0)
        return UNREADABLE("it is empty, and so not a .vpq file");
    TRY(read_exactly(input, (char *)header, 0, present));
    if (memcmp(header->magic, FILE_MAGIC, (size_t)min64(present, sizeof header->magic)) != 0)
        return UNREADABLE("it is not a .vpq file: it lacks the magic number");
    if (present < (int64_t)sizeof *header)
        return UNREADABLE("it is truncated: it ends inside its header");
    /* A later version need keep nothing else in its place, so this precedes the checksum. */
    if (header->version != FILE_VERSION)
        return UNREADABLE("its format version is %" PRIu32 ", but this release reads only version "
                          "%d: it is damaged, or needs a newer Rafter",
                          header->version, FILE_VERSION);
    if (header->checksum != vpq_checksum(0, header, offsetof(struct file_header, checksum)))
        return DAMAGED("the header does not match its checksum");
    if (header->file_bytes != (uint64_t)input->bytes)
        return UNREADABLE("it is %s: it has %" PRId64 " bytes, but its header says %" PRIu64,
                          header->file_bytes > (uint64_t)input->bytes ? "truncated" : "too long",
                          input->bytes, header->file_bytes);
    return RAFTER_OK;
}

static rafter_status read_table(struct input *input)
{
    const struct file_header *header = &input->header;
    if (header->sections > FILE_MAX_SECTIONS || first_section_offset(header) > input->bytes)
        return DAMAGED("there is no room for a table of %" PRIu32 " sections", header->sections);
    uint32_t checksum = 0;
    TRY(read_padded(input, input->table, sizeof *header, table_bytes(header), &checksum));
    if (checksum != header->table_checksum)
        return DAMAGED("the section table does not match its checksum");
    return RAFTER_OK;
}

/* The sections must tile the file, so that each byte is under one checksum. */
static rafter_status check_places(const struct input *input)
{
    int64_t offset = first_section_offset(&input->header);
    for (uint32_t i = 0; i < input->header.sections; i++) {
        const struct file_entry *entry = &input->table[i];
        if (entry->offset != (uint64_t)offset)
            return DAMAGED("section \"%s\" starts at byte %" PRIu64 ", but belongs at %" PRId64,
                           printable_name(entry).text, entry->offset, offset);
        const int64_t room = (input->bytes - offset) / FILE_ALIGNMENT * FILE_ALIGNMENT;
        if (entry->bytes > (uint64_t)room)
            return DAMAGED("section \"%s\" claims %" PRIu64
                           " bytes, but there is room for %" PRId64,
                           printable_name(entry).text, entry->bytes, room);
        offset += round_up((int64_t)entry->bytes, FILE_ALIGNMENT);
    }
    if (offset != input->bytes)
        return DAMAGED("its last %" PRId64 " bytes are in no section", input->bytes - offset);
    return RAFTER_OK;
}

static rafter_status note_section(struct input *input, const struct file_entry *entry)
{
    enum section section = SECTION_SHAPE;
    while (section < KNOWN_SECTIONS &&
           memcmp(entry->name, section_name(section), sizeof entry->name) != 0)
        section++;
    if (section == KNOWN_SECTIONS && entry->flags & SECTION_OPTIONAL)
        return read_section(input, entry, NULL);
    if (section == KNOWN_SECTIONS || entry->flags != 0)
        return UNREADABLE("it needs a newer Rafter: this release does not understand section "
                          "\"%s\" with flags %" PRIu32,
                          printable_name(entry).text, entry->flags);
    if (input->known[section])
        return DAMAGED("there are two sections called \"%s\"", section_name(section));
    input->known[section] = entry;
    return RAFTER_OK;
}

static rafter_status find_sections(struct input *input)
{
    for (uint32_t i = 0; i < input->header.sections; i++)
        TRY(note_section(input, &input->table[i]));
    for (enum section section = SECTION_SHAPE; section < SECTION_IDS; section++)
        if (!input->known[section])
            return DAMAGED("section \"%s\" is missing", section_name(section));
    return RAFTER_OK;
}

/* What would be the caller's fault in an argument is the file's here. */
static rafter_status blame_file(rafter_status status)
{
    if (status == RAFTER_OK || status == RAFTER_ERROR_MEMORY)
        return status;
    return DAMAGED("%s", rafter_last_error());
}

static rafter_status check_size(const struct input *input, enum section section, int64_t bytes)
{
    const struct file_entry *entry = input->known[section];
    if (entry && entry->bytes != (uint64_t)bytes)
        return DAMAGED("section \"%s\" has %" PRIu64 " bytes, but should have %" PRId64,
                       section_name(section), entry->bytes, bytes);
    return RAFTER_OK;
}

static rafter_status read_shape(const struct input *input, struct vpq_model *model, int64_t *count)
{
    struct file_shape shape = {0};
    TRY(check_size(input, SECTION_SHAPE, sizeof shape));
    TRY(read_section(input, input->known[SECTION_SHAPE], &shape));
    if (shape.shared > 1)
        return DAMAGED("shared is %" PRIu32 ", but it must be 0 or 1", shape.shared);
    if (shape.rows > VPQ_MAX_ROWS)
        return DAMAGED("it claims %" PRIu64 " rows, but there must be fewer than 2^31", shape.rows);
    model->dim = shape.dim;
    model->pq_dim = shape.pq_dim;
    model->pq_bits = shape.pq_bits;
    model->n_centers = shape.n_centers;
    model->metric = (rafter_metric)shape.metric;
    model->shared = shape.shared;
    *count = (int64_t)shape.rows;
    TRY(blame_file(vpq_model_check(model)));
    for (enum section section = SECTION_CENTERS; section < KNOWN_SECTIONS; section++)
        TRY(check_size(input, section, section_bytes(section, model, *count)));
    return RAFTER_OK;
}

static rafter_status read_model(const struct input *input, struct vpq_model *model)
{
    TRY(vpq_model_alloc(model));
    TRY(read_section(input, input->known[SECTION_CENTERS], model->centers));
    TRY(read_section(input, input->known[SECTION_CODEBOOKS], model->codebooks));
    return blame_file(vpq_model_finish(model));
}

static rafter_status read_rows(const struct input *input, const struct vpq_model *model,
                               int64_t count, struct vpq_rows *rows)
{
    const struct file_entry *ids = input->known[SECTION_IDS];
    rows->words = vpq_row_words(model->pq_dim, model->pq_bits);
    TRY(vpq_rows_reserve(rows, count, ids != NULL));
    TRY(read_section(input, input->known[SECTION_CODES], rows->codes));
    if (ids)
        TRY(read_section(input, ids, rows->ids));
    return blame_file(vpq_rows_commit(rows, model, count, ids != NULL));
}

static rafter_status read_contents(int descriptor, struct vpq_model *model, struct vpq_rows *rows)
{
    struct stat file;
    if (fstat(descriptor, &file) != 0)
        return file_fail(errno);
    TRY(file_check_regular(&file));
    struct input input = {.descriptor = descriptor, .bytes = file.st_size};
    int64_t count = 0;
    TRY(read_header(&input));
    TRY(read_table(&input));
    TRY(check_places(&input));
    TRY(find_sections(&input));
    TRY(read_shape(&input, model, &count));
    TRY(read_model(&input, model));
    return read_rows(&input, model, count, rows);
}

rafter_status vpq_file_read(const char *path, struct vpq_model *model, struct vpq_rows *rows)
{
    *model = (struct vpq_model){0};
    *rows = (struct vpq_rows){0};
    /* Without O_NONBLOCK, a pipe would wait for a writer before it could be refused. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return file_name_failure(file_fail(errno), "read", path);
    const rafter_status status = read_contents(descriptor, model, rows);
    const int error = errno;
    close(descriptor);
    if (status != RAFTER_OK) {
        vpq_model_free(model);
        vpq_rows_free(rows);
    }
    errno = error;
    return file_name_failure(status, "read", path);
}
