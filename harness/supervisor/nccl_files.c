#include "harness/supervisor/nccl_files.h"

#include <limits.h>
#include <unistd.h>

#include "common/files.h"

#define NCCL_FILE_PREFIX "/dev/shm/nccl-"

/* Not by its memory map: reading that blocks while the process is stuck in the driver. */
static json_t *files_held_by(const char *process_folder)
{
    json_t *descriptors = folder_list(process_folder, "/fd");
    json_t *files = json_array();
    const json_t *descriptor = NULL;

    FOR_EACH (descriptor, descriptors) {
        char link[64];
        char file[PATH_MAX] = "";

        text_format(link, sizeof link, "%s/fd/%s", process_folder, json_string_value(descriptor));
        if (readlink(link, file, sizeof file - 1) > 0 && text_starts_with(file, NCCL_FILE_PREFIX))
            json_array_append_new(files, json_text(file));
    }
    json_decref(descriptors);
    return files;
}

void nccl_files_remove(pid_t worker)
{
    char folder[32];

    if (!worker)
        return;
    text_format(folder, sizeof folder, "/proc/%d", (int)worker);

    json_t *files = files_held_by(folder);
    /* A training job that starts gpuvet can hand its own down to every worker. */
    json_t *inherited = json_array_size(files) ? files_held_by("/proc/self") : NULL;
    const json_t *file = NULL;

    FOR_EACH (file, files)
        if (!json_contains(inherited, file))
            (void)unlink(json_string_value(file)); /* NCCL has unlinked most of them itself */
    json_decref(inherited);
    json_decref(files);
}
