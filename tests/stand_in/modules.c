/* Loads a fat binary, if it has code for the card, and finds what each kernel demands of a launch.
 *
 * That is read from the machine code's ELF file, even for a card that would compile the PTX. NVIDIA
 * documents neither format, so these are the layouts that nvcc 13 is seen to write. */
#include "inside.h"

#include <elf.h>
#include <string.h>

size_t ZSTD_decompress(void *to, size_t room, const void *from, size_t bytes);

#define FAT_MAGIC 0xba55ed50U

struct fat_header {
    uint32_t magic;
    uint16_t version, header_bytes;
    uint64_t entries_bytes;
};

struct fat_entry {
    uint16_t kind, version;
    uint32_t header_bytes;
    uint64_t padded_bytes;
    uint32_t packed_bytes, unused[2], capability;
    uint64_t name, flags, reserved, bytes;
};

enum {
    PTX = 1,
    MACHINE_CODE = 2,
    FLAG_ZSTD = 0x8000,
    FLAG_ONE_CAPABILITY = 0x100000, /* As in sm_90a. */

    /* An attribute is a format, a name, and a value or the length of one that follows. */
    FORMAT_FOLLOWS = 4,
    ATTRIBUTE_LAUNCH_BOUNDS = 0x05,
    ATTRIBUTE_PARAMETER = 0x17, /* Its bytes 6 and 7 say where it starts, once it is aligned. */
    ATTRIBUTE_PARAMETERS_END = 0x19,

    MOST_THREADS = 1024,
    DEFAULT_SHARED_BYTES = 48 << 10,
    /* Hopper's code counts what the driver keeps of a block's shared memory as the kernel's. */
    RESERVED_SHARED_BYTES = 1024,
};

static bool runs_on(const struct fat_entry *entry, uint32_t capability)
{
    if (entry->flags & FLAG_ONE_CAPABILITY)
        return capability == entry->capability;
    return capability >= entry->capability &&
           (entry->kind == PTX || capability / 10 == entry->capability / 10);
}

int cuModuleLoadData(void **module, const void *image)
{
    *module = GARBAGE;
    BEGIN();
    const struct fat_header *header = image;
    EXPECT(header && header->magic == FAT_MAGIC, INVALID_IMAGE);
    const char *first = (const char *)image + header->header_bytes;
    const struct fat_entry *code = NULL;
    bool runs_on_this_card = false;
    for (const char *at = first; at < first + header->entries_bytes;) {
        const struct fat_entry *entry = (const struct fat_entry *)at;
        runs_on_this_card |= runs_on(entry, (uint32_t)current_card()->capability);
        code = entry->kind == MACHINE_CODE ? entry : code;
        at += entry->header_bytes + entry->padded_bytes;
    }
    EXPECT(runs_on_this_card, NO_BINARY_FOR_GPU);
    EXPECT(code && code->flags & FLAG_ZSTD, NOT_SUPPORTED);
    PASS_ON(hand_out(MODULE, code->bytes, module));
    const size_t unpacked =
        ZSTD_decompress(own(MODULE, *module)->contents, code->bytes,
                        (const char *)code + code->header_bytes, code->packed_bytes);
    EXPECT(unpacked == code->bytes, INVALID_IMAGE);
    return 0;
}

static const Elf64_Shdr *find_section(const char *file, const char *prefix, const char *kernel)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(file + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        const char *name = file + sections[header->e_shstrndx].sh_offset + sections[i].sh_name;
        if (strncmp(name, prefix, strlen(prefix)) == 0 &&
            strcmp(name + strlen(prefix), kernel) == 0)
            return &sections[i];
    }
    return NULL;
}

static void read_attributes(const uint8_t *at, const uint8_t *end, struct kernel *kernel)
{
    while (at < end) {
        const int value = at[2] | at[3] << 8;
        if (at[1] == ATTRIBUTE_PARAMETERS_END)
            kernel->parameter_bytes += value;
        if (at[1] == ATTRIBUTE_PARAMETER)
            kernel->parameter_bytes -= at[4 + 6] | at[4 + 7] << 8;
        if (at[1] == ATTRIBUTE_LAUNCH_BOUNDS)
            memcpy(&kernel->most_threads, at + 4, sizeof kernel->most_threads);
        at += 4 + (at[0] == FORMAT_FOLLOWS ? value : 0);
    }
}

int cuModuleGetFunction(void **function, void *module, const char *name)
{
    *function = GARBAGE;
    BEGIN();
    const struct holding *found = own(MODULE, module);
    EXPECT(found, INVALID_HANDLE);
    const Elf64_Shdr *attributes = find_section(found->contents, ".nv.info.", name);
    if (!attributes)
        return misuse(NOT_FOUND, __func__, name);
    struct kernel kernel = {name, .most_threads = MOST_THREADS};
    const uint8_t *first = (const uint8_t *)found->contents + attributes->sh_offset;
    read_attributes(first, first + attributes->sh_size, &kernel);
    EXPECT(kernel.parameter_bytes > 0, INVALID_IMAGE);
    const Elf64_Shdr *shared = find_section(found->contents, ".nv.shared.", name);
    const bool counts_reserve = find_section(found->contents, ".nv.shared.", "reserved.0") != NULL;
    if (shared)
        kernel.static_shared_bytes =
            (int)max64((int64_t)shared->sh_size - (counts_reserve ? RESERVED_SHARED_BYTES : 0), 0);
    kernel.most_dynamic_shared_bytes = DEFAULT_SHARED_BYTES - kernel.static_shared_bytes;
    PASS_ON(hand_out(FUNCTION, sizeof kernel, function));
    *(struct kernel *)own(FUNCTION, *function)->contents = kernel;
    return 0;
}

int cuFuncSetAttribute(void *function, int attribute, int value)
{
    BEGIN();
    const struct holding *found = own(FUNCTION, function);
    EXPECT(found, INVALID_HANDLE);
    EXPECT(attribute == CU_FUNCTION_MAX_DYNAMIC_SHARED, NOT_SUPPORTED);
    struct kernel *kernel = found->contents;
    EXPECT(value >= 0 && kernel->static_shared_bytes + value <= found->card->shared_kib << 10,
           INVALID_VALUE);
    kernel->most_dynamic_shared_bytes = value;
    return 0;
}
